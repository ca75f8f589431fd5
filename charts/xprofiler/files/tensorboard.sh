#!/bin/sh
# Run TensorBoard with these arguments. An image that lacks it, such as the official python image, installs it first.

# TensorBoard reaches its data server over gRPC, which would send even that to https_proxy.
export no_grpc_proxy="localhost,127.0.0.1,${no_grpc_proxy-${no_proxy-}}"
if command -v tensorboard >/dev/null; then
  exec tensorboard "$@"
fi
exec python3 -u /opt/chart/hooks viewer.install -- "$@"
