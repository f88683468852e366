"""numba's compiler, changed so that the kernels compile in half the time and return arrays faster."""

from functools import partial
from types import SimpleNamespace
from typing import Any

from llvmlite import binding as llvm
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import register_pass
from numba.core.datamodel import ArgPacker, models
from numba.core.lowering import Lower
from numba.core.pythonapi import PythonAPI
from numba.core.typed_passes import IRLegalization, NativeLowering

_LOCAL_LINKAGES = (llvm.Linkage.internal, llvm.Linkage.private)
# Passes for language features that no kernel uses.
_UNUSED_PASSES = (
    *("with_lifting", "inline_closure_likes", "inline_inlinables", "rewrite_semantic_constants"),
    *("find_literally", "literal_unroll", "LiteralPropagation", "nopython_rewrites", "dead_branch_prune"),
)


class KernelCompiler(CompilerBase):
    """Compiles a function that Python calls."""

    def define_pipelines(self) -> Any:
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), "kernel")
        self.state.library.enable_object_caching()
        context = self.state.targetctx
        context.get_python_api = partial(_KernelPythonApi, context)
        return [_define_pipeline(self.state)]


class InlineCompiler(CompilerBase):
    """Compiles a function that only kernels call. numba would optimize it again for each caller."""

    def define_pipelines(self) -> Any:
        self.state.library = _InlineLibrary(self.state.targetctx.codegen(), "inline")
        pipeline = _define_pipeline(self.state)
        if not self.state.flags.nrt:
            # IRLegalization inserts the `del` statements, which only reference counting needs.
            pipeline.passes = [
                (_InlineLowering if step is NativeLowering else step, description)
                for step, description in pipeline.passes
                if step is not IRLegalization
            ]
        return [pipeline]


def _define_pipeline(state: Any) -> Any:
    context = state.targetctx  # a copy for this compilation
    context.get_arg_packer = partial(_create_argument_packer, context.data_model_manager)
    context.declare_function = partial(_declare_function, context)
    pipeline = DefaultPassBuilder.define_nopython_pipeline(state)
    pipeline.passes = [item for item in pipeline.passes if item[0].name() not in _UNUSED_PASSES]
    return pipeline


def _create_argument_packer(manager: Any, argument_types: Any) -> Any:
    """Pass a named tuple as one value. numba would emit instructions for each field of each of its arrays."""

    def get_model(numba_type: Any) -> Any:
        model = manager.lookup(numba_type)
        is_whole = isinstance(numba_type, types.BaseNamedTuple)
        return models.PrimitiveModel(manager, numba_type, model.get_value_type()) if is_whole else model

    return ArgPacker(SimpleNamespace(lookup=get_model), argument_types)


def _declare_function(context: Any, module: Any, descriptor: Any) -> Any:
    """Refuse a call that would give one of numba's own functions arguments that it does not expect."""
    if descriptor.modname.startswith("numba.") and any(
        isinstance(argument_type, types.BaseNamedTuple) for argument_type in descriptor.argtypes
    ):
        raise NotImplementedError(f"a kernel cannot pass a named tuple to {descriptor.qualname}")
    return type(context).declare_function(context, module, descriptor)


class _InlineLower(Lower):
    """Keeps an argument that is never assigned out of the stack, where LLVM would split it into fields."""

    def init(self) -> None:
        super().init()
        self._arguments: dict[str, Any] = {}

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        if argidx is not None and len(self.func_ir._definitions[name]) == 1:
            self._arguments[name] = value
        else:
            super().storevar(value, name, argidx)

    def loadvar(self, name: str) -> Any:
        return self._arguments[name] if name in self._arguments else super().loadvar(name)


@register_pass(mutates_CFG=True, analysis_only=False)
class _InlineLowering(NativeLowering):
    _name = "negscope_inline_lowering"
    lowering_class = _InlineLower


class _KernelLibrary(JITCodeLibrary):
    def add_linking_library(self, library: Any) -> None:
        """Also add what an inline kernel calls, as it links nothing itself."""
        if library not in self._linking_libraries:
            super().add_linking_library(library)
            for callee in getattr(library, "callees", ()):
                self.add_linking_library(callee)

    def _optimize_functions(self, module: Any) -> None:
        """Only shrink the IR. numba's full pipeline for each function is repeated on the linked module."""
        module.data_layout = self._codegen._data_layout
        manager, builder = llvm.create_new_module_pass_manager(), self._codegen._pass_builder()
        manager.add_sroa_pass()
        manager.add_simplify_cfg_pass()
        manager.run(module, builder)

    def _optimize_final_module(self) -> None:
        """Inline and prune reference counts, then optimize. Level 3 and unrolling made no kernel faster."""
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        options.loop_unrolling = options.loop_interleaving = False
        manager = llvm.create_new_module_pass_manager()
        manager.add_always_inliner_pass()
        manager.add_global_dead_code_eliminate_pass()
        manager.add_sroa_pass()
        manager.add_instruction_combine_pass()
        manager.add_simplify_cfg_pass()
        manager.add_refprune_pass()
        manager.run(self._final_module, llvm.create_pass_builder(self._codegen._tm, options))
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        manager = builder.getModulePassManager()
        manager.add_refprune_pass()
        manager.run(self._final_module, builder)

    def serialize_using_object_code(self) -> Any:
        """Replace the bitcode, which is slow to load, by its symbols. Callers link `_callee` instead."""
        stub = ir.Module()
        for symbol in (*self._final_module.functions, *self._final_module.global_variables):
            if not symbol.is_declaration and symbol.linkage not in _LOCAL_LINKAGES:
                ir.GlobalVariable(stub, cgutils.int8_t, symbol.name).initializer = cgutils.int8_t(0)
        return self.name, "object", (self._get_compiled_object(), llvm.parse_assembly(str(stub)).as_bitcode())


class _KernelPythonApi(PythonAPI):
    def unserialize(self, pickled: Any) -> Any:
        """Keep a constant in a global. numba calls Python to get the class of each array that it returns."""
        if not isinstance(pickled, (ir.GlobalVariable, ir.Constant)):  # an exception, known only at run time
            return super().unserialize(pickled)
        variable = cgutils.add_global_variable(self.module, self.pyobj, "unpickled")
        variable.linkage, variable.initializer = "internal", self.pyobj(None)
        with cgutils.if_unlikely(self.builder, cgutils.is_null(self.builder, self.builder.load(variable))):
            self.builder.store(super().unserialize(pickled), variable)
        self.incref(value := self.builder.load(variable))
        return value


class _InlineLibrary(_KernelLibrary):
    """LLVM IR that is only linked into callers, which optimize it and generate its machine code."""

    # Without machine code there is no global variable to which numba could write the function's environment.
    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def finalize(self) -> None:
        self.callees = self._linking_libraries
        self._finalize_dynamic_globals()
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0
