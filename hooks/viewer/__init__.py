"""What runs beside the viewer and the gateway, with the standard library alone.

browser -> nginx (cache, password) -> keeper (filter, queue, storage) -> TensorBoard
           prewarm and metrics run beside nginx
"""
