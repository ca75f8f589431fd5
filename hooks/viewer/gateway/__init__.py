"""What runs beside the gateway's nginx."""
