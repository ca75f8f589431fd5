# tf-distributed with PyTorch on the embedded cluster. Lay it over tf-distributed.yaml.
framework: pytorch
image: {repository: localhost/pytorch}
