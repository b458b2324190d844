package:
  name: libllama-core-metal
  version: ${{ source_version }}

source:
  url: ${{ env.get("LLAMA_CORE_SOURCE_URL") }}
  sha256: ${{ source_sha256 }}
  patches:
    - patches/0001-compile-the-shaders-for-a-metal-with-bfloat.patch

build:
  number: ${{ build_revision | int }}
  script:
    file: build.sh
    env:
      INPUTS_DIGEST: ${{ inputs_digest }}

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("cxx") }}
    - ${{ stdlib("c") }}
    - cmake
    - git
    - ninja
    - python
  host:
    - libllama-core ==${{ source_version }}

tests:
  - requirements:
      run:
        - llama-core-selector
    script:
      - llama-core verify --install-only
      - llama-core verify || test $? -eq 3   # 3 on a virtual machine without a GPU

about:
  homepage: https://github.com/ggml-org/llama.cpp
  summary: The Metal plugin of llama-core
  license: MIT
  license_file: vendor/llama.cpp/LICENSE
