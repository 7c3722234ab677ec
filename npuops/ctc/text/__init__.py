"""From a vocabulary and typed text to labels."""
