#!/bin/sh
# Makes an openshift-ansible checkout use nodejoin's modules, with no flag on the command line.
#
#   install.sh CHECKOUT
#   install.sh --undo CHECKOUT
#
# No file of the checkout is changed. The drop-in is copied to CHECKOUT/.nodejoin, and each role that holds a module we
# stand in for gets a link in its action_plugins/, which Ansible prefers to the module. A link is made last and removed
# first, so the checkout works at every moment, and either command can be run again after an interruption.
set -eu

modules='openshift_facts oc_csr_approve'
# Where a link starts from: roles/ROLE/action_plugins.
up=../../..

die() {
  printf 'install.sh: %s\n' "$*" >&2
  exit 1
}

is_our_link() {
  [ -L "$1" ] || return 1
  case $(readlink "$1") in "$up"/.nodejoin/*) ;; *) return 1 ;; esac
}

# for_each_module calls a function with the role and the name of each module that we stand in for.
for_each_module() {
  for role in roles/*; do
    for module in $modules; do
      if [ -f "$role/library/$module.py" ]; then
        "$1" "$role" "$module"
      fi
    done
  done
}

check_place() {
  found=yes
  link=$1/action_plugins/$2.py
  if [ -L roles ] || [ -L "$1" ] || [ -L "$1/action_plugins" ]; then
    die "$checkout/$1/action_plugins is reached through a symbolic link. Use enable.yml for this checkout."
  fi
  if { [ -e "$link" ] || [ -L "$link" ]; } && ! is_our_link "$link"; then
    die "$checkout/$link exists, and is not nodejoin's. Nothing was changed."
  fi
}

copy_in() {
  if ! cmp -s "$here/$1" "$release/$1"; then
    cp "$here/$1" .nodejoin/draft
    mv -f .nodejoin/draft "$release/$1"
  fi
}

remove_bytecode() {
  rm -f "$1/action_plugins/$2.pyc" "$1/action_plugins/$2.pyo" "$1/action_plugins/__pycache__/$2".*.pyc
}

link_plugin() {
  copy_in "action_plugins/$2.py"
  # Noted before they exist, so that --undo removes only the folders that came with us. Python makes the second.
  for folder in action_plugins action_plugins/__pycache__; do
    [ -e "$1/$folder" ] || mkdir -p ".nodejoin/added/$1/$folder"
  done
  [ -d "$1/action_plugins" ] || : >".nodejoin/added/$1/action_plugins/itself"
  mkdir -p "$1/action_plugins"
  remove_bytecode "$1" "$2"
  ln -s "$up/$release/action_plugins/$2.py" .nodejoin/draft
  mv -f .nodejoin/draft "$1/action_plugins/$2.py"
  echo "$1: $2 is now nodejoin's."
}

install() {
  [ -f "$here/bin/index" ] || die "$here has no binaries. Run the install.sh of the drop-in's tarball, or of dist/dropin."
  found=
  for_each_module check_place
  [ -n "$found" ] || die "$checkout is no openshift-ansible checkout: no role's library/ holds any of: $modules."

  release=.nodejoin/release-$(cat "$here/bin/index" "$here"/action_plugins/*.py "$here"/plugin_utils/*.py | cksum | tr ' ' -)
  mkdir -p "$release/bin" "$release/action_plugins" "$release/plugin_utils"
  rm -f .nodejoin/draft
  for file in "$here"/bin/* "$here"/plugin_utils/*.py; do
    copy_in "${file#"$here"/}"
  done
  for_each_module link_plugin
  # A role may have lost its module since the last install, by a change of branch.
  unlink_plugins "$release"
  for other in .nodejoin/release-*; do
    [ "$other" = "$release" ] || rm -rf "$other"
  done
}

# unlink_plugins removes our links, except those into the release that it is given.
unlink_plugins() {
  for role in roles/*; do
    for module in $modules; do
      link=$role/action_plugins/$module.py
      if is_our_link "$link" && [ "$(readlink "$link")" != "$up/$1/action_plugins/$module.py" ]; then
        remove_bytecode "$role" "$module"
        rm "$link"
        echo "$role: $module is no longer nodejoin's."
      fi
    done
  done
}

uninstall() {
  [ -d roles ] || die "$checkout is no openshift-ansible checkout: it has no roles/."
  [ -d .nodejoin ] || echo "$checkout has no copy of nodejoin."
  unlink_plugins none
  # rmdir leaves a folder that has gained someone else's files.
  for role in roles/*; do
    added=.nodejoin/added/$role/action_plugins
    [ ! -d "$added/__pycache__" ] || rmdir "$role/action_plugins/__pycache__" 2>/dev/null || :
    [ ! -f "$added/itself" ] || rmdir "$role/action_plugins" 2>/dev/null || :
  done
  rm -rf .nodejoin
}

action=install
if [ "${1-}" = --undo ]; then
  action=uninstall
  shift
fi
if [ $# -ne 1 ] || [ -z "$1" ] || [ "$1" != "${1#-}" ]; then
  die "usage: install.sh [--undo] CHECKOUT"
fi
checkout=$1
unset CDPATH
here=$(cd "$(dirname "$0")" && pwd)
[ -d "$checkout" ] || die "there is no folder $checkout."
cd "$checkout"
[ ! -L .nodejoin ] || die "$checkout/.nodejoin is a symbolic link, which this script did not make."
$action
