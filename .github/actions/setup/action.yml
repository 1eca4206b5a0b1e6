name: Set up
description: Installs the prerequisites, and restores compiled dependencies and native libraries.
runs:
  using: composite
  steps:
    - shell: bash
      run: |
        sudo apt-get update && sudo apt-get install -y g++ python3-pip
        rustup toolchain install stable --profile minimal --no-self-update
        rustup default stable
    - uses: Swatinem/rust-cache@v2
      with:
        workspaces: |
          . -> target
          . -> target/compare/target
        cache-directories: .cache/native
