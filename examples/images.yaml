# A folder of images as the data set:
#     python examples/draw_images.py
#     gossiplab run examples/images.yaml
nodes: 4
model: {name: cnn, options: {width: 8}}
data: shapes
algorithm: dpsgd
train: {steps: 100, batch_size: 16, lr: 0.05, eval_every: 20}
