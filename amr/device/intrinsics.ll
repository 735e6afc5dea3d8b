; Instructions that Taichi cannot emit. Taichi links the bitcode into a kernel, and passes every argument by address.
; The loads, stores and atomics serve any device, and the rest CUDA alone.
; `make intrinsics` builds the bitcode from this file, with LLVM 15 as in Taichi 1.7.4.

declare void @llvm.prefetch.p0i8(i8*, i32, i32, i32)
declare double @llvm.fma.f64(double, double, double)
declare void @llvm.nvvm.cp.async.ca.shared.global.4(i8 addrspace(3)*, i8 addrspace(1)*)
declare void @llvm.nvvm.cp.async.ca.shared.global.8(i8 addrspace(3)*, i8 addrspace(1)*)

; Have LLVM inline the function that calls this, however long. Taichi leaves a kernel's body as a call, which costs
; registers, and instructions at every load and store.
define void @amr_inline_caller() alwaysinline {
  call void asm sideeffect "", ""() inaccessiblememonly nounwind "call-threshold-bonus"="100000000"
  ret void
}

define void @amr_exit() alwaysinline {
  call void asm sideeffect "exit;", ""() nounwind
  ret void
}

define void @amr_nanoseconds(i64* %value) alwaysinline {
  %now = call i64 asm sideeffect "mov.u64 $0, %globaltimer;", "=l"() inaccessiblememonly nounwind
  store i64 %now, i64* %value, align 8
  ret void
}

; Hide a value's origin, so that nothing derived from it is hoisted out of a loop and then spilt.
define void @amr_opaque(i32* %value) alwaysinline {
  %old = load i32, i32* %value
  %new = call i32 asm sideeffect "mov.b32 $0, $1;", "=r,r"(i32 %old) inaccessiblememonly nounwind
  store i32 %new, i32* %value
  ret void
}

; Any value at all, which takes no instruction and holds no register.
define void @amr_undefined_f64(double* %value) alwaysinline {
  store double undef, double* %value
  ret void
}

define void @amr_undefined_f32(float* %value) alwaysinline {
  store float undef, float* %value
  ret void
}

; Memory by address, for values of 1, 4 or 8 bytes. Taichi's own arrays look their start up again after every store.
define internal i8 addrspace(1)* @place_1(i64* %start, i32* %index) alwaysinline {
  %address = load i64, i64* %start, align 8
  %first = inttoptr i64 %address to i8 addrspace(1)*
  %n = load i32, i32* %index
  %place = getelementptr inbounds i8, i8 addrspace(1)* %first, i32 %n
  ret i8 addrspace(1)* %place
}

define void @amr_load_1(i64* %start, i32* %index, i8* %value) alwaysinline {
  %place = call i8 addrspace(1)* @place_1(i64* %start, i32* %index)
  %new = load i8, i8 addrspace(1)* %place
  store i8 %new, i8* %value
  ret void
}

define void @amr_store_1(i64* %start, i32* %index, i8* %value) alwaysinline {
  %place = call i8 addrspace(1)* @place_1(i64* %start, i32* %index)
  %new = load i8, i8* %value
  store i8 %new, i8 addrspace(1)* %place
  ret void
}

define internal i32 addrspace(1)* @place_4(i64* %start, i32* %index) alwaysinline {
  %address = load i64, i64* %start, align 8
  %first = inttoptr i64 %address to i32 addrspace(1)*
  %n = load i32, i32* %index
  %place = getelementptr inbounds i32, i32 addrspace(1)* %first, i32 %n
  ret i32 addrspace(1)* %place
}

define void @amr_load_4(i64* %start, i32* %index, i32* %value) alwaysinline {
  %place = call i32 addrspace(1)* @place_4(i64* %start, i32* %index)
  %new = load i32, i32 addrspace(1)* %place
  store i32 %new, i32* %value
  ret void
}

define void @amr_store_4(i64* %start, i32* %index, i32* %value) alwaysinline {
  %place = call i32 addrspace(1)* @place_4(i64* %start, i32* %index)
  %new = load i32, i32* %value
  store i32 %new, i32 addrspace(1)* %place
  ret void
}

define internal i64 addrspace(1)* @place_8(i64* %start, i32* %index) alwaysinline {
  %address = load i64, i64* %start, align 8
  %first = inttoptr i64 %address to i64 addrspace(1)*
  %n = load i32, i32* %index
  %place = getelementptr inbounds i64, i64 addrspace(1)* %first, i32 %n
  ret i64 addrspace(1)* %place
}

define void @amr_load_8(i64* %start, i32* %index, i64* %value) alwaysinline {
  %place = call i64 addrspace(1)* @place_8(i64* %start, i32* %index)
  %new = load i64, i64 addrspace(1)* %place, align 8
  store i64 %new, i64* %value, align 8
  ret void
}

define void @amr_store_8(i64* %start, i32* %index, i64* %value) alwaysinline {
  %place = call i64 addrspace(1)* @place_8(i64* %start, i32* %index)
  %new = load i64, i64* %value, align 8
  store i64 %new, i64 addrspace(1)* %place, align 8
  ret void
}

; Two values at once, from an even index.
define void @amr_load_pair_4(i64* %start, i32* %index, i32* %first, i32* %second) alwaysinline {
  %place = call i32 addrspace(1)* @place_4(i64* %start, i32* %index)
  %both = bitcast i32 addrspace(1)* %place to <2 x i32> addrspace(1)*
  %pair = load <2 x i32>, <2 x i32> addrspace(1)* %both, align 8
  %one = extractelement <2 x i32> %pair, i32 0
  %other = extractelement <2 x i32> %pair, i32 1
  store i32 %one, i32* %first, align 4
  store i32 %other, i32* %second, align 4
  ret void
}

define void @amr_load_pair_8(i64* %start, i32* %index, i64* %first, i64* %second) alwaysinline {
  %place = call i64 addrspace(1)* @place_8(i64* %start, i32* %index)
  %both = bitcast i64 addrspace(1)* %place to <2 x i64> addrspace(1)*
  %pair = load <2 x i64>, <2 x i64> addrspace(1)* %both, align 16
  %one = extractelement <2 x i64> %pair, i32 0
  %other = extractelement <2 x i64> %pair, i32 1
  store i64 %one, i64* %first, align 8
  store i64 %other, i64* %second, align 8
  ret void
}

; Atomics swap their operand for the old value.
define void @amr_add_4(i64* %start, i32* %index, i32* %value) alwaysinline {
  %place = call i32 addrspace(1)* @place_4(i64* %start, i32* %index)
  %operand = load i32, i32* %value
  %old = atomicrmw add i32 addrspace(1)* %place, i32 %operand seq_cst
  store i32 %old, i32* %value
  ret void
}

define void @amr_add_8(i64* %start, i32* %index, i64* %value) alwaysinline {
  %place = call i64 addrspace(1)* @place_8(i64* %start, i32* %index)
  %operand = load i64, i64* %value, align 8
  %old = atomicrmw add i64 addrspace(1)* %place, i64 %operand seq_cst, align 8
  store i64 %old, i64* %value, align 8
  ret void
}

define void @amr_min_4(i64* %start, i32* %index, i32* %value) alwaysinline {
  %place = call i32 addrspace(1)* @place_4(i64* %start, i32* %index)
  %operand = load i32, i32* %value
  %old = atomicrmw min i32 addrspace(1)* %place, i32 %operand seq_cst
  store i32 %old, i32* %value
  ret void
}

define void @amr_max_4(i64* %start, i32* %index, i32* %value) alwaysinline {
  %place = call i32 addrspace(1)* @place_4(i64* %start, i32* %index)
  %operand = load i32, i32* %value
  %old = atomicrmw max i32 addrspace(1)* %place, i32 %operand seq_cst
  store i32 %old, i32* %value
  ret void
}

define void @amr_or_4(i64* %start, i32* %index, i32* %value) alwaysinline {
  %place = call i32 addrspace(1)* @place_4(i64* %start, i32* %index)
  %operand = load i32, i32* %value
  %old = atomicrmw or i32 addrspace(1)* %place, i32 %operand seq_cst
  store i32 %old, i32* %value
  ret void
}

; A load that is neither hoisted out of a loop nor served from a multiprocessor's own cache.
define void @amr_peek_4(i64* %start, i32* %index, i32* %value) alwaysinline {
  %place = call i32 addrspace(1)* @place_4(i64* %start, i32* %index)
  %new = load volatile i32, i32 addrspace(1)* %place
  store i32 %new, i32* %value
  ret void
}

; The same, and no later load or store passes it. Unlike a fence it does not wait for earlier ones.
define void @amr_acquire_4(i64* %start, i32* %index, i32* %value) alwaysinline {
  %place = call i32 addrspace(1)* @place_4(i64* %start, i32* %index)
  %new = call i32 asm sideeffect "ld.acquire.gpu.global.b32 $0, [$1];", "=r,l,~{memory}"(i32 addrspace(1)* %place) nounwind
  store i32 %new, i32* %value
  ret void
}

; An atomic sum that nothing passes in either direction, for the price of one fence.
define void @amr_arrive_4(i64* %start, i32* %index, i32* %value) alwaysinline {
  %place = call i32 addrspace(1)* @place_4(i64* %start, i32* %index)
  %operand = load i32, i32* %value
  %old = call i32 asm sideeffect "atom.acq_rel.gpu.global.add.u32 $0, [$1], $2;", "=r,l,r,~{memory}"(i32 addrspace(1)* %place, i32 %operand) nounwind
  store i32 %old, i32* %value
  ret void
}

define void @amr_prefetch(i64* %address) alwaysinline {
  %number = load i64, i64* %address, align 8
  call void asm sideeffect "prefetch.global.L2 [$0];", "l"(i64 %number) inaccessiblememonly nounwind
  ret void
}

; A CPU's, into its second cache.
define void @amr_prefetch_host(i64* %address) alwaysinline {
  %number = load i64, i64* %address, align 8
  %place = inttoptr i64 %number to i8*
  call void @llvm.prefetch.p0i8(i8* %place, i32 0, i32 2, i32 1)
  ret void
}

; Ampere and later copy from global to shared memory in the background, without a register.
define void @amr_copy_4(i64* %start, i32* %index, i32* %shared, i32* %at) alwaysinline {
  %source = call i32 addrspace(1)* @place_4(i64* %start, i32* %index)
  %from = bitcast i32 addrspace(1)* %source to i8 addrspace(1)*
  %first = addrspacecast i32* %shared to i32 addrspace(3)*
  %n = load i32, i32* %at
  %target = getelementptr inbounds i32, i32 addrspace(3)* %first, i32 %n
  %to = bitcast i32 addrspace(3)* %target to i8 addrspace(3)*
  call void @llvm.nvvm.cp.async.ca.shared.global.4(i8 addrspace(3)* %to, i8 addrspace(1)* %from)
  ret void
}

define void @amr_copy_8(i64* %start, i32* %index, i64* %shared, i32* %at) alwaysinline {
  %source = call i64 addrspace(1)* @place_8(i64* %start, i32* %index)
  %from = bitcast i64 addrspace(1)* %source to i8 addrspace(1)*
  %first = addrspacecast i64* %shared to i64 addrspace(3)*
  %n = load i32, i32* %at
  %target = getelementptr inbounds i64, i64 addrspace(3)* %first, i32 %n
  %to = bitcast i64 addrspace(3)* %target to i8 addrspace(3)*
  call void @llvm.nvvm.cp.async.ca.shared.global.8(i8 addrspace(3)* %to, i8 addrspace(1)* %from)
  ret void
}

define void @amr_await_copies() alwaysinline {
  call void asm sideeffect "cp.async.wait_all;", "~{memory}"() nounwind
  ret void
}

; Taichi's fence also puts all fences in one order, which takes longer and which nothing here needs.
define void @amr_fence() alwaysinline {
  call void asm sideeffect "fence.acq_rel.gpu;", "~{memory}"() nounwind
  ret void
}

; The hardware's 20-bit estimate r of 1/x, times 1 + e + e^2 with e = 1 - x r. Within an ulp, and with no branch.
define void @amr_reciprocal_f64(double* %value) alwaysinline {
  %x = load double, double* %value
  %r = call double asm "rcp.approx.ftz.f64 $0, $1;", "=d,d"(double %x) readnone nounwind
  %minus = fneg double %x
  %e = call double @llvm.fma.f64(double %minus, double %r, double 1.0)
  %series = call double @llvm.fma.f64(double %e, double %e, double %e)
  %new = call double @llvm.fma.f64(double %r, double %series, double %r)
  store double %new, double* %value
  ret void
}

; Likewise for 1/sqrt(x): r times 1 + e/2 + 3 e^2/8, with e = 1 - x r^2.
define void @amr_inverse_root_f64(double* %value) alwaysinline {
  %x = load double, double* %value
  %r = call double asm "rsqrt.approx.ftz.f64 $0, $1;", "=d,d"(double %x) readnone nounwind
  %root = fmul double %x, %r
  %minus = fneg double %root
  %e = call double @llvm.fma.f64(double %minus, double %r, double 1.0)
  %series = call double @llvm.fma.f64(double %e, double 0.375, double 0.5)
  %scaled = fmul double %r, %e
  %new = call double @llvm.fma.f64(double %scaled, double %series, double %r)
  store double %new, double* %value
  ret void
}

define void @amr_rough_inverse_root_f64(double* %value) alwaysinline {
  %x = load double, double* %value
  %r = call double asm "rsqrt.approx.ftz.f64 $0, $1;", "=d,d"(double %x) readnone nounwind
  store double %r, double* %value
  ret void
}

define void @amr_reciprocal_f32(float* %value) alwaysinline {
  %x = load float, float* %value
  %new = call float asm "rcp.approx.ftz.f32 $0, $1;", "=f,f"(float %x) readnone nounwind
  store float %new, float* %value
  ret void
}

define void @amr_inverse_root_f32(float* %value) alwaysinline {
  %x = load float, float* %value
  %new = call float asm "rsqrt.approx.ftz.f32 $0, $1;", "=f,f"(float %x) readnone nounwind
  store float %new, float* %value
  ret void
}
