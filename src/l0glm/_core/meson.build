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

simd = static_library('simd', 'simd.c', c_args: c_args, gnu_symbol_visibility: 'hidden', pic: true)
openmp = dependency('openmp', language: 'c', required: get_option('openmp'))

modules = [
  'callback',
  'channel',
  'check',
  'conjugate',
  'cox',
  'curvature',
  'dense',
  'dense_cross',
  'dense_panel',
  'design',
  'distributions',
  'driver',
  'equations',
  'explorer',
  'family',
  'glm',
  'groups',
  'guard',
  'kicks',
  'linalg',
  'links',
  'local',
  'memory',
  'model',
  'moves',
  'multinomial',
  'negative_binomial',
  'newton',
  'ordinal',
  'outliers',
  'pairs',
  'panel',
  'penalty',
  'preview',
  'prior',
  'quasi',
  'rating',
  'report',
  'residuals',
  'ridge',
  'saddlepoint',
  'sandwich',
  'scorer',
  'screen',
  'search',
  'selector',
  'sparse',
  'sparse_panel',
  'strided',
  'tableau',
  'task',
  'threads',
  'veto',
  'wide_tableau',
  'windows',
  'working_set',
]
foreach name : modules
  py.extension_module(
    name,
    name + '.pyx',
    c_args: c_args,
    cython_args: cython_args,
    dependencies: [cc.find_library('m', required: false)] + (name == 'threads' ? [openmp] : []),
    link_with: simd,
    install: true,
    subdir: 'l0glm/_core',
  )
endforeach

py.install_sources('__init__.py', subdir: 'l0glm/_core')
