project(
  'l0glm',
  'c',
  'cython',
  version: '0.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.13',
  default_options: ['buildtype=release', 'c_std=gnu11,c11'],
)

py = import('python').find_installation(pure: false)

install_subdir(
  'src/l0glm',
  install_dir: py.get_install_dir(),
  exclude_directories: ['_core', '__pycache__'],
)
subdir('src/l0glm/_core')
