"""Finding the parts of a patch that defeat the tests instead of passing them."""
