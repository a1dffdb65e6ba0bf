#!/bin/sh
# Installs Pitlane @VERSION@ for one user, on Linux or macOS.
#   PITLANE_INSTALL_DIR    where it goes; ~/.local/bin unless set
#   PITLANE_DOWNLOAD_URL   where the archives are
set -eu

fail() {
  echo "Pitlane was not installed: $1." >&2
  exit 1
}

# Nothing runs until the last line, so a download of this script that is cut short does nothing.
main() {
  url=${PITLANE_DOWNLOAD_URL:-'@URL@'}
  folder=${PITLANE_INSTALL_DIR:-$HOME/.local/bin}
  folder=${folder%/}
  [ $# = 0 ] || fail "this script takes no arguments, only PITLANE_INSTALL_DIR and PITLANE_DOWNLOAD_URL"
  case $folder in
    '~'*) fail "write PITLANE_INSTALL_DIR with \$HOME, not ~" ;;
  esac
  [ ! -d "$folder/pitlane" ] || fail "$folder/pitlane is a folder"
  chip=$(uname -m | sed 's/arm64/aarch64/')
  case $(uname -s) in
    Linux) target=$chip-unknown-linux-musl sum_of=sha256sum ;;
    Darwin) target=$chip-apple-darwin sum_of='shasum -a 256' ;;
    *) fail "this script is for Linux and macOS. On Windows, use npm or the zip file" ;;
  esac
  case $target in
    @CHECKSUMS@*) fail "this release has no build for $target" ;;
  esac

  name=pitlane-@VERSION@-$target
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  curl --fail --silent --show-error --location --output "$scratch/archive" "$url/$name.tar.gz" ||
    fail "curl could not fetch $url/$name.tar.gz"
  [ "$($sum_of <"$scratch/archive" | cut -d ' ' -f 1)" = "$checksum" ] ||
    fail "the checksum of $name.tar.gz is wrong"
  tar -xzf "$scratch/archive" -C "$scratch"

  # Renamed into place, so that a running sampler or hook never meets half a file.
  { mkdir -p "$folder" && cp "$scratch/$name/pitlane" "$folder/.pitlane.new"; } || fail "cannot write to $folder"
  mv -f "$folder/.pitlane.new" "$folder/pitlane"
  echo "Installed Pitlane @VERSION@ in $folder."
  case :$PATH: in
    *:"$folder":*) echo "Run: pitlane" ;;
    *) echo "That folder is not on your PATH. Add it, or run: $folder/pitlane" ;;
  esac
}

main "$@"
