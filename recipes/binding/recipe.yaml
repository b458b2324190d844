recipe:
  name: llama-core-python-split
  version: ${{ source_version }}

outputs:
  - package:
      name: llama-core-python
    source:
      url: ${{ env.get("LLAMA_CORE_SOURCE_URL") }}
      sha256: ${{ source_sha256 }}
      patches:
        - patches/0001-find-the-core-in-lib-llama-core.patch
        - patches/0002-raise-the-cores-warnings-in-python.patch
        - patches/0003-default-threads-follow-affinity-and-quota.patch
        - patches/0004-be-quiet-without-taking-the-programs-output.patch
        - patches/0005-guard-the-core-against-threads-and-bad-input.patch
        - patches/0006-embed-within-what-the-context-can-compute.patch
        - patches/0007-announce-the-pyinstaller-hook.patch
        - patches/0008-find-a-download-in-its-subfolder.patch
        - patches/0009-raise-for-an-adapter-that-does-not-load.patch
    build:
      number: ${{ build_revision | int }}
      noarch: python
      script:
        file: build.sh
        env:
          INPUTS_DIGEST: ${{ inputs_digest }}
    requirements:
      host:
        - pip
        - python ${{ python_min }}.*
        - scikit-build-core >=0.9.2
      run:
        - llama-core ==${{ source_version }}
        - python >=${{ python_min }}
        - diskcache >=5.6.1
        - jinja2 >=2.11.3
        - numpy >=1.20.0
        - typing_extensions >=4.5.0
        # Llama.from_pretrained
        - huggingface_hub >=0.23.0
        # python -m llama_cpp.server
        - fastapi >=0.100.0
        - pydantic-settings >=2.0.1
        - pyyaml >=5.1
        - sse-starlette >=1.6.1
        - starlette-context >=0.3.6,<0.4
        - uvicorn >=0.22.0
      run_constraints:
        # conda-forge's package of that name holds the same module.
        - llama-cpp-python ==${{ source_version }} llama_core_*
    tests:
      - requirements:
          run:
            - pip
            - python ${{ python_min }}.*
        script:
          - pip check
          - python -m selector.seeded_model tiny.gguf
          - python -c "import llama_cpp.server.app, llama_cpp.mtmd_cpp"
          - python -c "import llama_cpp; assert llama_cpp.Llama('tiny.gguf')('a', temperature=0)['choices'][0]['text']"
    about:
      summary: The Python binding llama_cpp, on llama-core
      license_file:
        - LICENSE.llama-core
        - LICENSE.md

  - package:
      name: llama-cpp-python
    build:
      number: ${{ build_revision | int }}
      string: llama_core_h${{ hash }}_${{ build_revision }}
      noarch: generic
      script: []
      variant:
        use_keys: [inputs_digest]
    requirements:
      run:
        - llama-core-python ==${{ source_version }}
    tests:
      - script:
          - python -m selector.seeded_model tiny.gguf
          - python -c "import llama_cpp; assert llama_cpp.Llama('tiny.gguf')('a', temperature=0)['choices'][0]['text']"
    about:
      summary: An alias of llama-core-python
      license_file: LICENSE.llama-core

about:
  homepage: https://github.com/abetlen/llama-cpp-python
  license: MIT
