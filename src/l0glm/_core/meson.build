fs = import('fs')
cc = meson.get_compiler('c')

# These let loops vectorise without changing what NaN and infinity do.
c_args = cc.get_supported_arguments(
  '-fopenmp-simd',
  '-fno-math-errno',
  '-fno-trapping-math',
  '-ffp-contract=fast',
  '-mprefer-vector-width=512',
)
if cc.links(
  '''__attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
  int twice(int x) { return 2 * x; }
  int main(void) { return twice(0); }''',
  name: 'run-time choice of instruction set',
)
  c_args += '-DL0GLM_HAVE_CLONES'
endif

checks = get_option('checks').to_string('True', 'False')
cython_args = [
  '-Xcdivision=True',
  '-Xcpow=True',
  '-Xauto_pickle=False',
  '-Xfreethreading_compatible=True',
  '-Xboundscheck=' + checks,
]

simd = static_library(
  'simd',
  'base/simd.c',
  c_args: c_args,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
openmp = dependency('openmp', language: 'c', required: get_option('openmp'))

# Each package may import only from those above it.
packages = {
  'base': [
    'linalg',
    'memory',
    'threads',
  ],
  'peaks': [
    'baseline',
    'refiner',
    'scene',
    'window',
  ],
  'design': [
    'callback',
    'dense',
    'dense_cross',
    'dense_panel',
    'design',
    'joined',
    'packed',
    'panel',
    'sparse',
    'sparse_panel',
    'strided',
    'survey',
  ],
  'family': [
    'cox',
    'distributions',
    'family',
    'glm',
    'links',
    'multinomial',
    'negative_binomial',
    'ordinal',
    'spans',
  ],
  'problem': [
    'penalty',
    'task',
    'working_set',
  ],
  'refit': [
    'conjugate',
    'curvature',
    'equations',
    'newton',
  ],
  'sweep': [
    'move_gains',
    'tableau',
    'wide_tableau',
  ],
  'model': [
    'channel',
    'model',
    'prior',
  ],
  'screen': [
    'column_gains',
    'group_gains',
    'outliers',
    'pairs',
    'scan',
    'shortlist',
  ],
  'exact': [
    'bound',
    'curvature_bound',
    'least_squares',
    'node',
    'quadratic',
    'ranking',
    'refitter',
    'relaxation',
    'ridge_bound',
    'sizes',
    'tree',
  ],
  'search': [
    'adaptive_ridge',
    'branch_and_bound',
    'descent',
    'forward',
    'kicks',
    'local_search',
    'minimiser',
    'moves',
    'preview',
    'ridge_search',
    'strategy',
    'windows',
  ],
  'guard': [
    'guard',
    'residuals',
    'saddlepoint',
  ],
  'inference': [
    'derivatives',
    'products',
    'truncated',
  ],
  'solve': [
    'dispersion',
    'driver',
    'proofs',
    'report',
    'sandwich',
    'solver',
    'vetoes',
    'workbench',
  ],
}
libm = cc.find_library('m', required: false)
foreach package, modules : packages
  foreach name : modules
    py.extension_module(
      name,
      package / name + '.pyx',
      c_args: c_args,
      cython_args: cython_args,
      include_directories: 'base',
      dependencies: [libm] + (name == 'threads' ? [openmp] : []),
      link_with: simd,
      install: true,
      subdir: 'l0glm/_core' / package,
    )
    if fs.exists(package / name + '.pyi')
      py.install_sources(package / name + '.pyi', subdir: 'l0glm/_core' / package)
    endif
  endforeach
  py.install_sources(package / '__init__.py', subdir: 'l0glm/_core' / package)
endforeach

py.install_sources('__init__.py', subdir: 'l0glm/_core')
