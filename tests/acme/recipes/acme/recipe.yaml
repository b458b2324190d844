package:
  name: libllama-core-acme
  version: ${{ source_version }}

# For the header that backends are written against.
source:
  url: ${{ env.get("LLAMA_CORE_SOURCE_URL") }}
  sha256: ${{ source_sha256 }}

build:
  number: ${{ build_revision | int }}
  script:
    file: build.sh
    env:
      INPUTS_DIGEST: ${{ inputs_digest }}

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ stdlib("c") }}
    - git
    - python
  host:
    - libllama-core ==${{ source_version }}

about:
  summary: The plugin of a made-up accelerator
  license: MIT
