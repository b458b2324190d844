package:
  name: llama-core-convert
  version: ${{ source_version }}

source:
  url: ${{ env.get("LLAMA_CORE_SOURCE_URL") }}
  sha256: ${{ source_sha256 }}

build:
  number: ${{ build_revision | int }}
  noarch: python
  script:
    file: build.sh
    env:
      INPUTS_DIGEST: ${{ inputs_digest }}
  python:
    entry_points:
      - llama-core-convert = llama_core_convert.cli:main

requirements:
  host:
    - python ${{ python_min }}.*
  run:
    - python >=${{ python_min }}
    - huggingface_hub >=0.34   # the first with the command hf
    - numpy >=2.2.6
    - protobuf >=4.21
    # Any build, since pytorch-cpu would displace the one that a user trains with.
    - pytorch >=2.6
    - pyyaml >=5.1
    - requests >=2.25
    - safetensors
    - sentencepiece >=0.1.98,<0.3
    - tqdm >=4.27
    - transformers >=4.57.6,<6
  run_constraints:
    # Another core may not know the architectures and keys that this converter writes.
    - libllama-core ==${{ source_version }}

# Any other kind of test would install PyTorch. build.sh runs the part that needs none.
tests:
  - package_contents:
      files:
        - site-packages/llama_core_convert/cli.py
        - site-packages/llama_core_convert/llama.cpp/conversion/base.py
        - site-packages/llama_core_convert/llama.cpp/gguf-py/gguf/gguf_writer.py
        - site-packages/llama_core_convert/llama.cpp/models/templates/*.jinja

about:
  homepage: https://github.com/ggml-org/llama.cpp
  summary: Converts a Hugging Face checkpoint or a LoRA adapter to GGUF
  license: MIT
  license_file:
    - LICENSE.llama-core
    - vendor/llama.cpp/LICENSE
    - vendor/llama.cpp/gguf-py/LICENSE
