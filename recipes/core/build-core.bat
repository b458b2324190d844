setlocal
@rem MSVC cannot compile five of the kernels.
set "CC=clang"
set "CXX=clang++"
python "%RECIPE_DIR%\chat_page.py" || exit /b 1

@rem Windows has no RPATH, so the programs lie beside their libraries.
call "%RECIPE_DIR%\configure.bat" -DGGML_CPU_ALL_VARIANTS=ON -DGGML_RPC=ON ^
  "-DLLAMA_CORE_CMAKE=%RECIPE_DIR:\=/%/core.cmake" -DCMAKE_INSTALL_BINDIR=lib/llama-core || exit /b 1
cmake --build build --parallel %CPU_COUNT% || exit /b 1
cmake --install build || exit /b 1

set "private=%LIBRARY_LIB%\llama-core"
for %%p in ("%private%\*.exe") do copy "%RECIPE_DIR%\launcher.bat" "%LIBRARY_BIN%\%%~np.bat" || exit /b 1

@rem Upstream's llama-config.cmake finds whichever ggml comes first. Keep only its version.
mkdir "%LIBRARY_LIB%\cmake\llama"
copy "%RECIPE_DIR%\consumer\llama-config.cmake" "%LIBRARY_LIB%\cmake\llama" || exit /b 1
copy "%private%\cmake\llama\llama-config-version.cmake" "%LIBRARY_LIB%\cmake\llama" || exit /b 1
rmdir /s /q "%private%\cmake" "%private%\pkgconfig"

python "%RECIPE_DIR%\manifest.py" libllama-core core ^
  lib/llama-core/ggml*.dll lib/llama-core/llama.dll lib/llama-core/mtmd.dll || exit /b 1
python "%RECIPE_DIR%\manifest.py" llama-core-tools tools ^
  bin/llama*.bat bin/ggml*.bat lib/llama-core/*.exe lib/llama-core/llama-*.dll || exit /b 1

@rem What is left here is copied for each package.
rmdir /s /q build
