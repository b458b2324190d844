# Builds one variant for up to five hours, and hands on the cache. The next leg resumes from ccache,
# or finds the packages up to date.
name: Leg

on:
  workflow_call:
    inputs:
      variant:
        type: string
        required: true
      platform:
        type: string
        required: true
      from:
        description: The artifact with the cache to start from
        type: string
        required: true
      to:
        description: The artifact to leave the cache in
        type: string
        required: true

env:
  XDG_CACHE_HOME: /tmp/cache

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 350
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: echo "$CONDA/condabin" >> "$GITHUB_PATH"
      - uses: actions/download-artifact@v4
        with:
          name: ${{ inputs.from }}
          path: /tmp/cache/llama-core
      # 124 is out of time. If the last leg is too, the upload refuses.
      - run: timeout --kill-after 5m 300m ./pixiw run build "$VARIANT" --platform "$PLATFORM" || [ $? -eq 124 ]
        env:
          VARIANT: ${{ inputs.variant }}
          PLATFORM: ${{ inputs.platform }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ inputs.to }}
          path: |
            /tmp/cache/llama-core/ccache
            /tmp/cache/llama-core/packages
          if-no-files-found: error
          overwrite: true
