name: npuops
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - anywidget>=0.11
  - cloudpickle>=3.0
  - ipywidgets>=8.1
  - jupyterlab>=4.2
  - matplotlib-base>=3.11
  - ml_dtypes>=0.5.3
  - numba>=0.61
  - numpy>=1.26.2
  - pillow>=10.0
  - pysoundfile>=0.13
  - rapidfuzz>=3.9
  - regex>=2024.11
  - tqdm>=4.66
  - pip
  - pip:
      - praatio>=6.2
      - --editable .
