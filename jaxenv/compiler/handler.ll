; XLA's handler for one program. `ffi.py` fills in the sizes, and checks these types.

%Version = type { i64, ptr, i32, i32 }
%Buffers = type { i64, ptr, i64, ptr, ptr }
%Buffer = type { i64, ptr, i32, ptr, i64, ptr }
%CallFrame = type { i64, ptr, ptr, ptr, i32, %Buffers, %Buffers }
%MetadataExtension = type { i64, i32, ptr, ptr }
%Metadata = type { i64, %Version, i32, i64 }
%Api = type { i64, ptr, %Version, ptr, [13 x ptr] }
; Arguments for the API: their size, no extension, and up to three pointers.
%Request = type { i64, ptr, ptr, ptr, ptr }
; Arguments, results, lanes, lanes taken, lanes finished, and threads that may still look at it.
%Job = type { ptr, ptr, i64, i64, i64, i64 }

declare ptr @malloc(i64)
declare ptr @aligned_alloc(i64, i64)
declare void @free(ptr)
declare i32 @sched_yield()
declare i32 @usleep(i32)

define ptr @handle(ptr %frame) nounwind {
entry:
  %call = load %CallFrame, ptr %frame
  %extension = extractvalue %CallFrame %call, 1
  %is_plain = icmp eq ptr %extension, null
  br i1 %is_plain, label %execute, label %extended
extended:
  %kind_at = getelementptr %MetadataExtension, ptr %extension, i32 0, i32 1
  %kind = load i32, ptr %kind_at
  %asks_for_version = icmp eq i32 %kind, 1
  br i1 %asks_for_version, label %answer, label %execute
answer:
  %metadata_at = getelementptr %MetadataExtension, ptr %extension, i32 0, i32 3
  %metadata = load ptr, ptr %metadata_at
  %version_at = getelementptr %Metadata, ptr %metadata, i32 0, i32 1
  store %Version { i64 24, ptr null, i32 0, i32 $minor }, ptr %version_at
  %traits_at = getelementptr %Metadata, ptr %metadata, i32 0, i32 2
  store i32 0, ptr %traits_at
  %state_at = getelementptr %Metadata, ptr %metadata, i32 0, i32 3
  store i64 0, ptr %state_at
  ret ptr null
execute:
  %arguments = extractvalue %CallFrame %call, 5, 4
  %results = extractvalue %CallFrame %call, 6, 4
  %result_at = load ptr, ptr %results
  %result = load %Buffer, ptr %result_at
  %rank = extractvalue %Buffer %result, 4
  %shape = extractvalue %Buffer %result, 5
  %lanes = call i64 @count_lanes(i64 %rank, ptr %shape)
  %job = call ptr @malloc(i64 48)
  %with_arguments = insertvalue %Job { ptr null, ptr null, i64 0, i64 0, i64 0, i64 1 }, ptr %arguments, 0
  %with_results = insertvalue %Job %with_arguments, ptr %results, 1
  %whole = insertvalue %Job %with_results, i64 %lanes, 2
  store %Job %whole, ptr %job
  %api = extractvalue %CallFrame %call, 2
  %context = extractvalue %CallFrame %call, 3
  call void @invite(ptr %api, ptr %context, ptr %job, i64 %lanes)
  call void @work(ptr %job)
  %finished_at = getelementptr %Job, ptr %job, i32 0, i32 4
  br label %look
; This waits only for lanes that a running thread has taken, so a busy pool cannot make it hang.
look:
  %looks = phi i64 [ 0, %execute ], [ %more, %yield ], [ %more, %sleep ]
  %finished = load atomic i64, ptr %finished_at acquire, align 8
  %is_over = icmp sge i64 %finished, %lanes
  br i1 %is_over, label %over, label %wait
; A helper that is this late has lost its core, and may need ours.
wait:
  %more = add i64 %looks, 1
  %is_late = icmp sgt i64 %looks, 500
  br i1 %is_late, label %sleep, label %yield
yield:
  call i32 @sched_yield()
  br label %look
sleep:
  call i32 @usleep(i32 50)
  br label %look
over:
  call void @let_go(ptr %job)
  ret ptr null
}

; The first result has the axes of the lanes, and then those of one lane's numbers.
define internal i64 @count_lanes(i64 %rank, ptr %shape) nounwind {
entry:
  %axes = sub i64 %rank, $own_axes
  br label %test
test:
  %axis = phi i64 [ 0, %entry ], [ %next, %multiply ]
  %lanes = phi i64 [ 1, %entry ], [ %more, %multiply ]
  %next = add i64 %axis, 1
  %is_over = icmp eq i64 %axis, %axes
  br i1 %is_over, label %over, label %multiply
multiply:
  %size_at = getelementptr i64, ptr %shape, i64 %axis
  %size = load i64, ptr %size_at
  %more = mul i64 %lanes, %size
  br label %test
over:
  ret i64 %lanes
}

; Ask XLA's other threads to help, if there are two shares of lanes for each.
define internal void @invite(ptr %api, ptr %context, ptr %job, i64 %lanes) nounwind {
entry:
  %threads_at = alloca i64
  store i64 1, ptr %threads_at
  call i1 @ask(ptr %api, i64 12, i64 32, ptr %context, ptr %threads_at, ptr null)
  %threads = load i64, ptr %threads_at
  %shares = udiv i64 %lanes, $width
  %useful = udiv i64 %shares, 2
  %wanted = call i64 @llvm.smin(i64 %threads, i64 %useful)
  %holders_at = getelementptr %Job, ptr %job, i32 0, i32 5
  br label %test
test:
  %working = phi i64 [ 1, %entry ], [ %more, %schedule ]
  %is_enough = icmp sge i64 %working, %wanted
  br i1 %is_enough, label %over, label %schedule
schedule:
  atomicrmw add ptr %holders_at, i64 1 acq_rel
  %is_coming = call i1 @ask(ptr %api, i64 11, i64 40, ptr %context, ptr @help, ptr %job)
  %more = add i64 %working, 1
  br i1 %is_coming, label %test, label %refused
refused:
  call void @let_go(ptr %job)
  br label %over
over:
  ret void
}

; Call a function of the API by its number, and tell whether it succeeded.
define internal i1 @ask(ptr %api, i64 %number, i64 %size, ptr %a, ptr %b, ptr %c) nounwind {
entry:
  %request = alloca %Request
  %sized = insertvalue %Request zeroinitializer, i64 %size, 0
  %with_a = insertvalue %Request %sized, ptr %a, 2
  %with_b = insertvalue %Request %with_a, ptr %b, 3
  %whole = insertvalue %Request %with_b, ptr %c, 4
  store %Request %whole, ptr %request
  %function_at = getelementptr %Api, ptr %api, i32 0, i32 4, i64 %number
  %function = load ptr, ptr %function_at
  %error = call ptr %function(ptr %request)
  %succeeded = icmp eq ptr %error, null
  br i1 %succeeded, label %over, label %failed
failed:
  %disposal = insertvalue %Request { i64 24, ptr null, ptr null, ptr null, ptr null }, ptr %error, 2
  store %Request %disposal, ptr %request
  %destroy_at = getelementptr %Api, ptr %api, i32 0, i32 4, i64 2
  %destroy = load ptr, ptr %destroy_at
  call void %destroy(ptr %request)
  br label %over
over:
  ret i1 %succeeded
}

define internal void @help(ptr %job) nounwind {
  call void @work(ptr %job)
  call void @let_go(ptr %job)
  ret void
}

; A helper may start after the call has returned, so the last thread to leave frees the job.
define internal void @let_go(ptr %job) nounwind {
entry:
  %holders_at = getelementptr %Job, ptr %job, i32 0, i32 5
  %holders = atomicrmw sub ptr %holders_at, i64 1 acq_rel
  %is_last = icmp eq i64 %holders, 1
  br i1 %is_last, label %last, label %over
last:
  call void @free(ptr %job)
  br label %over
over:
  ret void
}

; Take one share of the lanes after another, until none is left. The job's buffers may be gone by
; then, so only `@run_lanes` looks at them.
define internal void @work(ptr %job) nounwind {
entry:
  %fixed = load { ptr, ptr, i64 }, ptr %job
  %arguments = extractvalue { ptr, ptr, i64 } %fixed, 0
  %results = extractvalue { ptr, ptr, i64 } %fixed, 1
  %lanes = extractvalue { ptr, ptr, i64 } %fixed, 2
  %taken_at = getelementptr %Job, ptr %job, i32 0, i32 3
  %finished_at = getelementptr %Job, ptr %job, i32 0, i32 4
  %bytes = add i64 $scratch_bytes, 63
  %rounded = and i64 %bytes, -64
  %scratch = call ptr @aligned_alloc(i64 64, i64 %rounded)
  br label %take
take:
  %first = atomicrmw add ptr %taken_at, i64 $width monotonic
  %is_over = icmp sge i64 %first, %lanes
  br i1 %is_over, label %over, label %compute
compute:
  %left = sub i64 %lanes, %first
  %count = call i64 @llvm.smin(i64 %left, i64 $width)
  call void @run_lanes(ptr %arguments, ptr %results, i64 %first, i64 %count, ptr %scratch)
  atomicrmw add ptr %finished_at, i64 %count release
  br label %take
over:
  call void @free(ptr %scratch)
  ret void
}

; Return the numbers of an argument or a result.
define internal ptr @find(ptr %buffers, i64 %number) nounwind {
  %buffer_at = getelementptr ptr, ptr %buffers, i64 %number
  %buffer = load ptr, ptr %buffer_at
  %data_at = getelementptr %Buffer, ptr %buffer, i32 0, i32 3
  %data = load ptr, ptr %data_at
  ret ptr %data
}
