# The consensus graphs of Masci's thesis (Politecnico di Torino, 2024), tables 4.1 to 4.3. Client k is node k-1.
# The tables give only degrees. Predecessor counts, which define the averaging, are matched exactly.
# Successor counts are exact at 4 nodes. At 8 and 12 no graph has them; here each is at most one short.
directed: true
edges_for:
  4: [[0, 1], [1, 2], [2, 3], [3, 0], [3, 1]]
  8: [[0, 1], [0, 2], [0, 3], [0, 7], [1, 3], [2, 1], [2, 3], [3, 4], [3, 5], [4, 5], [5, 7], [7, 6]]
  12: [[0, 1], [0, 2], [0, 3], [0, 4],
       [1, 4], [1, 5], [1, 6], [1, 9], [1, 10],
       [2, 5], [2, 6], [2, 7], [2, 8], [2, 9], [2, 10],
       [3, 5], [3, 7], [3, 9], [3, 10],
       [4, 7], [4, 10], [5, 11], [6, 9], [6, 11], [7, 11], [8, 11], [9, 11], [10, 11]]
