"""Pictures, albums of them, and what is drawn on them."""
