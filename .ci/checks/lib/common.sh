# shellcheck shell=bash
# For the checks, which start in the repository's root.

# Ends a check that cannot run here. .ci/run lists it as skipped.
skip() {
    echo "skipped: $1"
    exit 77
}

# Puts a package on Python's path, and installs it first if need be. Takes a name and a requirement.
use_python_package() {
    local folder=${AGW_TEST_TOOLS:-$PWD/target/tools}/$1
    if [ ! -d "$folder" ]; then
        python3 -m pip install --quiet --no-warn-conflicts --root-user-action=ignore --disable-pip-version-check --target "$folder" "$2"
    fi
    export PYTHONPATH=$folder
}
