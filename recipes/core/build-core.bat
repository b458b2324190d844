setlocal
@rem MSVC cannot compile five of the kernels.
set "CC=clang"
set "CXX=clang++"
python "%RECIPE_DIR%\chat_page.py" || exit /b 1

call "%RECIPE_DIR%\configure.bat" -DGGML_CPU_ALL_VARIANTS=ON -DGGML_RPC=ON -DCMAKE_LINKER_TYPE=LLD ^
  "-DLLAMA_CORE_CMAKE=%RECIPE_DIR:\=/%/core.cmake" -DCMAKE_INSTALL_BINDIR=lib/llama-core || exit /b 1
cmake --build build --parallel %CPU_COUNT% || exit /b 1
cmake --install build || exit /b 1
python "%RECIPE_DIR%\arrange.py" || exit /b 1

@rem What is left here is copied for each package.
rmdir /s /q build
