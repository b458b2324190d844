@rem cmd cannot end a line with LF alone.
powershell -NoProfile -ExecutionPolicy Bypass -File "%RECIPE_DIR%\manifest.ps1" || exit /b 1
