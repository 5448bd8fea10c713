"""draw.io files: `.drawio`, `.drawio.svg`, and the model that `decode` finds in a `.drawio.png`."""
