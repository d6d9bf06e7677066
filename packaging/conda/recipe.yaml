context:
  version: "0.1.0"

package:
  name: l0glm
  version: ${{ version }}

source:
  path: ../..

build:
  number: 0
  script: ${{ PYTHON }} -m pip install . --no-deps --no-build-isolation -Csetup-args=-Dopenmp=enabled

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ stdlib("c") }}
    - ninja
    - pkg-config
    - if: linux
      then: libgomp
    - if: osx
      then: llvm-openmp
  host:
    - python
    - pip
    - cython >=3.3.2
    - meson-python >=0.22.1
    - scipy >=1.18.1
  run:
    - python
    - numpy >=2.6
    - scipy >=1.18.1
    - threadpoolctl >=3.8

tests:
  - python:
      imports: [l0glm]
      pip_check: true
  - script: python packaging/check_install.py
    files:
      source: [packaging/check_install.py]

about:
  summary: Best-subset selection in generalized linear models, by information criterion
  license: BSD-3-Clause
  license_file: LICENSE
