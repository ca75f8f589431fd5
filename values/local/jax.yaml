# tf-distributed with JAX on the embedded cluster. Lay it over tf-distributed.yaml.
framework: jax
image: {repository: localhost/jax}
