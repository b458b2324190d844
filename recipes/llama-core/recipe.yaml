# What the solver chooses from. The row_* keys are the columns of the solver table, which the
# build task derives from variants/. It also adds each row's own requirements, such as its plugin.
recipe:
  name: llama-core-split
  version: ${{ source_version }}

build:
  skip: target_platform not in row_platforms

outputs:
  - package:
      name: llama-core
    build:
      # Rank decides before the revision does.
      number: ${{ row_rank | int * 100 + build_revision | int }}
      string: ${{ row_build }}_h${{ hash }}_${{ row_rank | int * 100 + build_revision | int }}
      variant:
        down_prioritize_variant: ${{ 1 if row_unasked == "no" else 0 }}
      script:
        file: manifest.${{ "bat" if build_platform == "win-64" else "sh" }}
        env:
          FIELDS: kind=variant variant=${{ row_variant }} accelerator=${{ row_accelerator }} runtime=${{ row_runtime }} optional=${{ row_optional }}
          INPUTS_DIGEST: ${{ inputs_digest }}
    requirements:
      run:
        - libllama-core ==${{ source_version }}
        - if: target_platform == "linux-64"
          then: llama-core-microarch ==${{ source_version }}
        - llama-core-selector ==${{ source_version }}
        - llama-core-tools ==${{ source_version }}
    tests:
      - script:
          - llama-core verify --install-only
          - if: unix
            then: llama-core verify || test $? -eq 3   # 3 where the build machine lacks the accelerator
    about:
      summary: llama.cpp, with the accelerator and the CPU level that fit the host

  - package:
      name: llama-core-${{ row_variant | replace("_", "-") }}
    build:
      number: ${{ build_revision | int }}
      script:
        file: manifest.${{ "bat" if build_platform == "win-64" else "sh" }}
        env:
          FIELDS: kind=pin variant=${{ row_variant }}
          INPUTS_DIGEST: ${{ inputs_digest }}
    requirements:
      run:
        - llama-core ==${{ source_version }} ${{ row_variant }}_*
    tests:
      - script:
          - llama-core verify --install-only
          - llama-core verify --install-only | ${{ "findstr /r /c:" if win else "grep " }}"variant  *${{ row_variant }}"
    about:
      summary: Installs the ${{ row_variant }} build of llama-core on any machine, and keeps it through updates

about:
  homepage: https://github.com/ggml-org/llama.cpp
  license: MIT
  license_file: LICENSE
