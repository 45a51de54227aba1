"""Dense and sparse data behind the same few products."""
