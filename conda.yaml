# MLflow caches the environment by this file's text, so it repeats pyproject.toml's dependencies.
# A test keeps the two in step.
name: cicy-mlflow
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      - annotated-types>=0.7
      - cloudpickle>=3.1
      - filelock>=4.7
      - gitpython>=3.1.9,<3.3
      - joblib>=1.6
      - keras~=3.16.0
      - matplotlib>=3.11
      - mlflow~=3.19.0
      - numba~=0.68.0
      - numpy>=2.1,<2.6
      - pandas>=3.1
      - platformdirs>=4.16
      - pyarrow>=26
      - pydantic>=2.14
      - pyyaml>=6
      - scikit-learn~=1.10.0
      - scikit-optimize~=0.10.2
      - scipy>=1.18
      - skops>=0.16
      - sqlalchemy>=2
      - tensorflow~=2.22.1
      - threadpoolctl>=3.8
      - tqdm>=4.70
      - typer>=0.37
      - -e .
