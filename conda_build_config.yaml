# Compilers, and the oldest glibc and macOS that the packages run on.
c_compiler:
  - gcc                        # [linux]
  - clang                      # [osx]
  - vs2022                     # [win]
c_compiler_version:            # [unix]
  - "14"                       # [linux]
  - "19"                       # [osx]
cxx_compiler:
  - gxx                        # [linux]
  - clangxx                    # [osx]
  - vs2022                     # [win]
cxx_compiler_version:          # [unix]
  - "14"                       # [linux]
  - "19"                       # [osx]
c_stdlib:
  - sysroot                    # [linux]
  - macosx_deployment_target   # [osx]
  - vs                         # [win]
c_stdlib_version:              # [unix]
  - "2.28"                     # [linux]
  - "13.3"                     # [osx]
cuda_compiler:
  - cuda-nvcc

# MinGW, with which Linux cross-compiles for Windows.
m2w64_c_compiler:              # [win]
  - gcc                        # [win]
m2w64_c_compiler_version:      # [win]
  - "15"                       # [win]
m2w64_cxx_compiler:            # [win]
  - gxx                        # [win]
m2w64_cxx_compiler_version:    # [win]
  - "15"                       # [win]
m2w64_c_stdlib:                # [win]
  - m2w64-sysroot              # [win]
m2w64_c_stdlib_version:        # [win]
  - "12"                       # [win]

# The accelerator axis. The build task replaces "None" with each toolkit in variants/.
cuda_compiler_version:
  - "None"

# The CPU axis: the x86-64 psABI levels.
microarch_level:
  - "1"
  - "2"
  - "3"
  - "4"

libblas:
  - "3.9.* *netlib"
libcblas:
  - "3.9.* *netlib"
nodejs:
  - "22"
openssl:
  - "3"
python_min:
  - "3.11"

# The source archive of llama-cpp-python: the binding, and the core that matches it.
source_version:
  - "0.3.38"
source_sha256:
  - 0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f

# Raise this to publish the same version again. It is part of every build number, and stays under 100.
build_revision:
  - "1"

# The build task replaces this with a digest of the recipe's scripts and patches. It then
# enters every build string, so no cache can mistake an edited recipe for the old one.
inputs_digest:
  - "none"
