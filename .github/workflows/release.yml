# Builds a Linux binary for a tag such as v0.1.0, and attaches it to a GitHub release.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
jobs:
  linux:
    runs-on: ubuntu-latest
    # An old glibc, so that the binary starts on older clusters. It cannot be static: workers load vendor libraries.
    container: rust:1.95-bullseye
    steps:
      - uses: actions/checkout@v4
      - run: cargo build --release --locked
      - name: Run the tour outside the checkout
        run: cd /tmp && "$GITHUB_WORKSPACE/target/release/crossprobe" run
      - name: Pack
        run: |
          tar czf crossprobe-x86_64-linux.tar.gz README.md LICENSE-MIT LICENSE-APACHE -C target/release crossprobe
          sha256sum crossprobe-x86_64-linux.tar.gz > crossprobe-x86_64-linux.tar.gz.sha256
      - uses: actions/upload-artifact@v4
        with:
          name: binary
          path: crossprobe-x86_64-linux.tar.gz*
  publish:
    needs: linux
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: binary
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes crossprobe-x86_64-linux.tar.gz*
        env:
          GH_TOKEN: ${{ github.token }}
