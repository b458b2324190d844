context:
  # For Windows, Linux cross-compiles with MinGW, and Windows itself compiles with MSVC.
  mingw: ${{ win and build_platform != target_platform }}

package:
  name: libllama-core-vulkan
  version: ${{ source_version }}

source:
  url: ${{ env.get("LLAMA_CORE_SOURCE_URL") }}
  sha256: ${{ source_sha256 }}

build:
  number: ${{ build_revision | int }}
  script:
    file: build.${{ "bat" if win and not mingw else "sh" }}
    env:
      INPUTS_DIGEST: ${{ inputs_digest }}
  dynamic_linking:
    missing_dso_allowlist:
      - if: mingw
        then: "*vulkan-1.dll"

requirements:
  build:
    - if: mingw
      then:
        - ${{ compiler("m2w64_c") }}
        - ${{ compiler("m2w64_cxx") }}
        - ${{ stdlib("m2w64_c") }}
      else:
        - ${{ compiler("c") }}
        - ${{ compiler("cxx") }}
        - ${{ stdlib("c") }}
    - cmake
    - git
    - ninja
    - python
    - shaderc
    # The headers are the same on every system. On Windows, the GPU's driver brings the loader.
    - if: mingw
      then:
        - libvulkan-headers
        - spirv-headers
        - glslang <16.4   # the headers can hold spirv-tools back, which must read all that this writes
  host:
    - libllama-core ==${{ source_version }}
    - if: not mingw
      then:
        - libvulkan-headers
        - libvulkan-loader
        - spirv-headers
  ignore_run_exports:
    from_package:
      - spirv-headers   # needed to compile only

tests:
  # Lavapipe, a software renderer, stands in for a GPU.
  - requirements:
      run:
        - llama-core-selector
        - if: linux
          then: mesa-lavapipe
    script:
      - if: linux
        then:
          - export VK_DRIVER_FILES="$(echo "${PREFIX}"/share/vulkan/icd.d/lvp_icd*.json)"
          # It compiles the shaders first, which takes minutes on a busy machine.
          - GGML_VK_VISIBLE_DEVICES=0 llama-core verify --require vulkan --timeout 1800
        else: llama-core verify --install-only

about:
  homepage: https://github.com/ggml-org/llama.cpp
  summary: The Vulkan plugin of llama-core
  license: MIT
  license_file: vendor/llama.cpp/LICENSE
