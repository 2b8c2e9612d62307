# Built from the package, in a directory that holds it:
#   npm pack --pack-destination deploy/kubernetes && docker build -t IMAGE deploy/kubernetes
FROM node:22-slim
COPY berth-scheduler-*.tgz /tmp/berth.tgz
RUN npm install --global --ignore-scripts /tmp/berth.tgz && npm cache clean --force && rm /tmp/berth.tgz
# By number, so that the kubelet can tell that it is not root.
USER 1000:1000
ENTRYPOINT ["berth"]
