"""What runs inside the user's TensorFlow image: Python 3.9 and later, and no library but TensorFlow itself."""
