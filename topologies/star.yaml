# Node 0 talks to every other node, and they talk only to it.
kind: star
