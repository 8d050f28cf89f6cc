# Part of ./dev. A build for another system cannot use this one's libraries, so it compiles them from
# Debian's source packages, which are signed and carry Debian's security fixes.

readonly source_folder=$PWD/.cache/sources
# Each dependency's name in cmake/, and its source package.
declare -rA source_packages=([zlib]=zlib [libarchive]=libarchive [fmt]=fmtlib [hwy]=highway
  [cli11]=cli11 [googletest]=googletest [tercet_suitesparse]=suitesparse [tercet_metis]=metis
  [tercet_eigen]=eigen3 [tercet_pocketfft]=gemmi [tercet_fast_float]=fast-float
  [tercet_json]=nlohmann-json3 [tercet_utfcpp]=utfcpp [tercet_xxhash]=xxhash)

# Runs apt-get on lists of its own, and so leaves the system's alone.
source_apt() {
  apt-get -qq -o Dir::Etc::SourceList="$source_folder/apt/list" -o Dir::Etc::SourceParts=- \
    -o Dir::State::Lists="$source_folder/apt/lists" -o Dir::Cache="$source_folder/apt" \
    -o APT::Sandbox::User="$(id -un)" "$@" >&2
}

download_sources() {
  need_packages dpkg-dev debian-archive-keyring
  say "downloading Debian's source packages into .cache/sources: ${source_packages[*]}"
  rm -rf "$source_folder"
  mkdir -p "$source_folder/apt/lists/partial"
  local signed='deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]' name
  printf "$signed http://deb.debian.org/%s main\n" 'debian bookworm' \
    'debian-security bookworm-security' >"$source_folder/apt/list"
  source_apt update
  (cd "$source_folder/apt" && source_apt source --download-only "${source_packages[@]}")
  for name in "${!source_packages[@]}"; do
    dpkg-source --no-check --no-copy -x "$source_folder/apt/${source_packages[$name]}"_*.dsc \
      "$source_folder/$name-src" >/dev/null
  done
  # These two are laid out as in the repositories that cmake/ names.
  ln -s . "$source_folder/tercet_metis-src/src"
  ln -s metis.h "$source_folder/tercet_metis-src/include/metis.h.in"
  ln -s include/gemmi/third_party/pocketfft_hdronly.h "$source_folder/tercet_pocketfft-src/"
  # zlib's build names a file for Windows that Debian leaves out.
  install -D /dev/null "$source_folder/zlib-src/win32/zlib1.rc"
  rm -r "$source_folder/apt"
  touch "$source_folder/complete"
}

# Puts the sources where the build in the given folder would download them.
need_sources() {
  [[ -f $source_folder/complete ]] || download_sources
  mkdir -p "$1/_deps"
  ln -sft "$1/_deps" "$source_folder"/*-src
}
