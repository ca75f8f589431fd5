#!/bin/sh
# nginx reads neither the name server nor the search list from resolv.conf, so write both into its configuration.
set -eu

resolver='' domain=cluster.local
while read -r keyword values; do
  for value in $values; do
    case $keyword/$value in
      nameserver/*:*) resolver=${resolver:-[$value]} ;;
      nameserver/*) resolver=${resolver:-$value} ;;
      search/svc.*) domain=${value#svc.} ;;
    esac
  done
done </etc/resolv.conf

edits="s/@RESOLVER@/$resolver/; s/@DOMAIN@/${domain%.}/"
[ -e /proc/net/if_inet6 ] || edits="$edits; /listen .::/d" # a kernel without IPv6
sed "$edits" /etc/gateway/nginx.conf >/tmp/nginx.conf
exec nginx -e stderr -c /tmp/nginx.conf
