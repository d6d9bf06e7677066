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

skipped = ['_core', '__pycache__']
foreach package : ['_api', '_base', '_data', '_peaks', '_report', '_resample', '_run', '_spec']
  skipped += package / '__pycache__'
endforeach
install_subdir(
  'src/l0glm',
  install_dir: py.get_install_dir(),
  exclude_directories: skipped,
)
subdir('src/l0glm/_core')
