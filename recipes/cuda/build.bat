@rem build.sh gives each option's reason.
set "CUDAFLAGS=%CUDAFLAGS% -Xfatbin=-compress-all"
call "%RECIPE_DIR%\configure.bat" -DGGML_CUDA=ON -DGGML_CPU=OFF -DGGML_CUDA_NCCL=OFF ^
  -DGGML_CUDA_COMPRESSION_MODE=%CUDA_COMPRESSION% "-DCMAKE_CUDA_ARCHITECTURES=%CUDA_ARCHS%" || exit /b 1
cmake --build build --parallel %CPU_COUNT% --target ggml-cuda || exit /b 1
copy build\bin\ggml-cuda.dll "%LIBRARY_LIB%\llama-core" || exit /b 1

python "%RECIPE_DIR%\describe_plugin.py" build\bin\ggml-cuda.dll > fields.json || exit /b 1
python "%RECIPE_DIR%\manifest.py" %PKG_NAME% plugin lib/llama-core/ggml-cuda.dll --fields @fields.json || exit /b 1
