# The same packages as pyproject.toml; a test keeps the two in step.
name: rbstats
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - boto3>=1.36
  - matplotlib-base>=3.8.4
  - msgspec>=0.19
  - numpy>=1.26
  - pandas>=2.2.2
  - pooch>=1.8
  - psutil>=5.9.8
  - python-dateutil>=2.8.2
  - requests>=2.31
  - rich>=13.7
  - scipy>=1.13
  - tomli-w>=1.0
  # Notebooks
  - ipykernel>=6.29
  - jupyterlab>=4.2
  - nbclient>=0.10
  - seaborn-base>=0.13.2
  # Tests
  - distributed>=2024.8
  - hypothesis>=6.100
  - markdown-it-py>=3
  - moto>=5.1
  - openpyxl>=3.1
  - pytest>=8
  - pytest-xdist>=3.5
  - pyyaml>=6.0.1
  - pip
  - pip:
      - -e .
