# What manifest.sh does, on Windows.
$ErrorActionPreference = 'Stop'

$json, $flat = '"schema": 1', 'schema 1'
foreach ($field in -split "package=$env:PKG_NAME version=$env:PKG_VERSION $env:FIELDS") {
  $key, $value = $field -split '=', 2
  $json += ", `"$key`": `"$value`""
  $flat += "`n$key $value"
}

$folder = New-Item -ItemType Directory -Force "$env:LIBRARY_PREFIX/share/llama-core"
[IO.File]::WriteAllText("$($folder.FullName)/$env:PKG_NAME.json", "{$json}`n")
[IO.File]::WriteAllText("$($folder.FullName)/$env:PKG_NAME.flat", "$flat`nend`n")
