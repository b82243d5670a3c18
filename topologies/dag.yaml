# Directed and acyclic: node i sends to i+1 and i+2. Node 0 hears nobody.
kind: dag
