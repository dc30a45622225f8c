"""What `./run` needs: the pins, the installer and the checks. Not part of the installed package."""
