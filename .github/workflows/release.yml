name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

concurrency: release-${{ github.ref }}

env:
  XDG_CACHE_HOME: /tmp/cache

jobs:
  core:
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    outputs:
      variants: ${{ steps.matrix.outputs.variants }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: echo "$CONDA/condabin" >> "$GITHUB_PATH"
      - id: matrix
        run: |
          variants=$(./pixiw run release matrix "$GITHUB_REF_NAME")
          echo "variants=$variants" >> "$GITHUB_OUTPUT"
      - name: Allow the user namespaces that the tests need
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Make room for the tests' environments
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      - run: .ci/run
      - run: ./pixiw run test-gpu-kit
      - run: ./pixiw run test-solver
      # No other step installs the converter with its dependencies.
      - run: ./pixiw run test-ecosystem
      # What one architecture refuses shows here, and not hours into a leg.
      - run: ./pixiw run test-cuda-archs
      - uses: actions/upload-artifact@v4
        with:
          name: core
          path: |
            /tmp/cache/llama-core/ccache
            /tmp/cache/llama-core/packages
          if-no-files-found: error
          overwrite: true

  # A CUDA plugin takes longer than a job may, so each variant gets three jobs in a row.
  leg-1:
    needs: core
    strategy:
      fail-fast: false
      matrix:
        variant: ${{ fromJSON(needs.core.outputs.variants) }}
    uses: ./.github/workflows/leg.yml
    with:
      variant: ${{ matrix.variant }}
      from: core
      to: ${{ matrix.variant }}-leg-1

  leg-2:
    needs: [core, leg-1]
    strategy:
      fail-fast: false
      matrix:
        variant: ${{ fromJSON(needs.core.outputs.variants) }}
    uses: ./.github/workflows/leg.yml
    with:
      variant: ${{ matrix.variant }}
      from: ${{ matrix.variant }}-leg-1
      to: ${{ matrix.variant }}-leg-2

  leg-3:
    needs: [core, leg-2]
    strategy:
      fail-fast: false
      matrix:
        variant: ${{ fromJSON(needs.core.outputs.variants) }}
    uses: ./.github/workflows/leg.yml
    with:
      variant: ${{ matrix.variant }}
      from: ${{ matrix.variant }}-leg-2
      to: ${{ matrix.variant }}-built

  publish:
    needs: leg-3
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    environment: release
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: echo "$CONDA/condabin" >> "$GITHUB_PATH"
      - name: Make room for the check's environments
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
      # Each to a folder of its own: all hold the core, and they download at the same time.
      - uses: actions/download-artifact@v4
        with:
          pattern: "*-built"
          path: /tmp/built
      - run: |
          mkdir -p /tmp/cache/llama-core
          for variant in /tmp/built/*; do cp -r "$variant/packages" /tmp/cache/llama-core; done
      # It installs, audits and loads every variant first.
      - run: ./pixiw run release upload "$OWNER"
        env:
          OWNER: ${{ vars.ANACONDA_OWNER }}
          ANACONDA_API_TOKEN: ${{ secrets.ANACONDA_API_TOKEN }}
