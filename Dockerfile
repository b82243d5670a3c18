# The image of a worker. `gossiplab run` builds it when needed; docs/running.md says how to do so by hand.
ARG BASE_IMAGE=python:3.11-slim

FROM ${BASE_IMAGE} AS libraries
# Where torch comes from: an index of its CPU build or of a CUDA build. Without one, pip's usual index.
ARG TORCH_INDEX_URL
ARG PIP_INDEX_URL
# torch wants a user name and a home, and a container's uid has neither in /etc/passwd.
ENV PYTHONPATH=/opt/gossiplab:/opt/libraries PYTHONUNBUFFERED=1 USER=gossiplab HOME=/tmp
# Where they fit the base image, gossiplab brings the host's own copies; the brackets make them optional.
COPY images/requirements.txt host-librarie[s] /opt/libraries/
# The imports prove that nothing is missing, and leave the byte code that a read-only container cannot write.
RUN { [ -d /opt/libraries/torch ] \
      || python3 -m pip install --no-cache-dir --target /opt/libraries -r /opt/libraries/requirements.txt \
           ${TORCH_INDEX_URL:+--extra-index-url "$TORCH_INDEX_URL"}; } \
    && python3 -c "import grpc, grpc_health.v1.health, networkx, prometheus_client, psutil, pydantic.main, \
safetensors.torch, scipy.sparse.linalg, torch._dynamo, torch_pruning, torchvision" \
    && find /tmp -mindepth 1 -delete
# A user's code is mounted at its own path, which may be under /root.
RUN chmod a+x /root

FROM libraries
USER 65534:65534
COPY node/gossiplab_node /opt/gossiplab/gossiplab_node
