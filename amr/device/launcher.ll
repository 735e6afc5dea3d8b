; Runs a CPU kernel's workers on threads, and returns when all have ended. Each thread starts the next.
; A job is five words: the arguments' address, the kernel's body, the workers, the threads, and the threads so far.
; The body takes it for Taichi's context, of which it reads only the first word.

declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_join(i64, ptr)

define ptr @amr_serve(ptr %job) {
start:
  %next = alloca i64
  %at_body = getelementptr i64, ptr %job, i32 1
  %at_workers = getelementptr i64, ptr %job, i32 2
  %at_threads = getelementptr i64, ptr %job, i32 3
  %at_started = getelementptr i64, ptr %job, i32 4
  %body = load ptr, ptr %at_body
  %workers = load i64, ptr %at_workers
  %threads = load i64, ptr %at_threads
  %first = load i64, ptr %at_started
  %started = add i64 %first, 1
  store i64 %started, ptr %at_started
  %is_last = icmp eq i64 %started, %threads
  br i1 %is_last, label %work, label %spawn

spawn:
  %answer = call i32 @pthread_create(ptr %next, ptr null, ptr @amr_serve, ptr %job)
  br label %work

work:
  %refusal = phi i32 [ 0, %start ], [ %answer, %spawn ], [ %refusal, %work ]
  %worker = phi i64 [ %first, %start ], [ %first, %spawn ], [ %later, %work ]
  %number = trunc i64 %worker to i32
  call void %body(ptr %job, ptr null, i32 %number)
  %later = add i64 %worker, %threads
  %more = icmp ult i64 %later, %workers
  br i1 %more, label %work, label %worked

worked:
  br i1 %is_last, label %end, label %follow

follow:
  %was_refused = icmp ne i32 %refusal, 0
  br i1 %was_refused, label %stand_in, label %join

stand_in:  ; the system has no more threads to give, so this one plays the next
  call ptr @amr_serve(ptr %job)
  br label %end

join:
  %thread = load i64, ptr %next
  call i32 @pthread_join(i64 %thread, ptr null)
  br label %end

end:
  ret ptr null
}
