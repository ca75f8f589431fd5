#!/bin/bash
# Get what the embedded cluster and its image builds need from Debian's (or Ubuntu's) packages.
# Usage: host-packages.sh LOCAL_DIR
set -euo pipefail
debs=$1/debs
PATH=$PATH:/usr/sbin:/sbin

missing=()
for pair in ip:iproute2 iptables:iptables buildah:buildah mmdebstrap:mmdebstrap; do
  command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
done
[ -e /usr/share/keyrings/debian-archive-keyring.gpg ] || missing+=(debian-archive-keyring)
if [ ${#missing[@]} = 0 ] && [ -d "$debs" ]; then exit; fi

if ! command -v apt-get >/dev/null; then
  echo "The embedded cluster needs apt. To use a cluster of your own: make demo KUBE_CONTEXT=<name>" >&2
  exit 1
fi
apt-get update -qq
if [ ${#missing[@]} != 0 ]; then
  echo "Installing ${missing[*]}"
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-remove --no-install-recommends "${missing[@]}" >/dev/null
fi

# Unpacked, not installed: the containerd package would replace Docker's own and start a service.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
(cd "$work" && apt-get download -qq -o APT::Sandbox::User=root containerd containernetworking-plugins)
for deb in "$work"/*.deb; do dpkg-deb --extract "$deb" "$work/root"; done
rm -rf "$debs"
mv "$work/root" "$debs"
