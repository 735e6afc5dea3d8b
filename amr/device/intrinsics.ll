; Instructions that Taichi cannot emit. Taichi links the bitcode into a kernel, and passes every argument by address.
; The loads and stores serve any device, and the rest CUDA alone.
; `make intrinsics` builds the bitcode from this file, with LLVM 15 as in Taichi 1.7.4.

declare double @llvm.fma.f64(double, double, double)

; Hide a value's origin, so that nothing derived from it is hoisted out of a loop and then spilt.
define void @amr_opaque(i32* %value) alwaysinline {
  %old = load i32, i32* %value
  %new = call i32 asm sideeffect "mov.b32 $0, $1;", "=r,r"(i32 %old) inaccessiblememonly nounwind
  store i32 %new, i32* %value
  ret void
}

define void @amr_prefetch(i64* %address) alwaysinline {
  %number = load i64, i64* %address
  call void asm sideeffect "prefetch.global.L2 [$0];", "l"(i64 %number) inaccessiblememonly nounwind
  ret void
}

; Loads and stores by address. Taichi's own look an array's start up again after every store, in two dependent loads.
define void @amr_load_f64(i64* %address, double* %value) alwaysinline {
  %number = load i64, i64* %address
  %place = inttoptr i64 %number to double addrspace(1)*
  %new = load double, double addrspace(1)* %place
  store double %new, double* %value
  ret void
}

define void @amr_load_f32(i64* %address, float* %value) alwaysinline {
  %number = load i64, i64* %address
  %place = inttoptr i64 %number to float addrspace(1)*
  %new = load float, float addrspace(1)* %place
  store float %new, float* %value
  ret void
}

define void @amr_store_f64(i64* %address, double* %value) alwaysinline {
  %number = load i64, i64* %address
  %place = inttoptr i64 %number to double addrspace(1)*
  %new = load double, double* %value
  store double %new, double addrspace(1)* %place
  ret void
}

define void @amr_store_f32(i64* %address, float* %value) alwaysinline {
  %number = load i64, i64* %address
  %place = inttoptr i64 %number to float addrspace(1)*
  %new = load float, float* %value
  store float %new, float addrspace(1)* %place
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
