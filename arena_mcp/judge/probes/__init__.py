"""Code that runs inside a challenge's test processes. Arena copies it there and never imports it."""
