; Turns rows of lanes into vectors for `@run`, and back. `llvm_backend.py` fills in the sizes.

define internal void @run_lanes(ptr %arguments, ptr %results, i64 %first, i64 %count, ptr %slots) nounwind {
entry:
  %inputs = call ptr @find(ptr %arguments, i64 0)
  %outputs = call ptr @find(ptr %results, i64 0)
  %output_slots = getelementptr <$width x $number>, ptr %slots, i64 $inputs
  %last = sub i64 %count, 1
  br label %read
; Past the end of the batch, a vector repeats the last lane.
read:
  %i = phi i64 [ 0, %entry ], [ %next_i, %read ]
  %lane_i = call i64 @llvm.smin(i64 %i, i64 %last)
  %row_i = add i64 %first, %lane_i
  %source_i = getelementptr [$inputs x $number], ptr %inputs, i64 %row_i
  %target_i = getelementptr $number, ptr %slots, i64 %i
  call void @copy(ptr %source_i, i64 1, ptr %target_i, i64 $width, i64 $inputs)
  %next_i = add i64 %i, 1
  %is_read = icmp eq i64 %next_i, $width
  br i1 %is_read, label %compute, label %read
compute:
  call void @run(ptr %slots)
  br label %write
write:
  %j = phi i64 [ 0, %compute ], [ %next_j, %write ]
  %row_j = add i64 %first, %j
  %source_j = getelementptr $number, ptr %output_slots, i64 %j
  %target_j = getelementptr [$outputs x $number], ptr %outputs, i64 %row_j
  call void @copy(ptr %source_j, i64 $width, ptr %target_j, i64 1, i64 $outputs)
  %next_j = add i64 %j, 1
  %is_written = icmp eq i64 %next_j, %count
  br i1 %is_written, label %over, label %write
over:
  ret void
}

; Copy at least one number.
define internal void @copy(ptr %source, i64 %from_stride, ptr %target, i64 %to_stride, i64 %count) nounwind {
entry:
  br label %again
again:
  %from = phi ptr [ %source, %entry ], [ %next_from, %again ]
  %to = phi ptr [ %target, %entry ], [ %next_to, %again ]
  %left = phi i64 [ %count, %entry ], [ %fewer, %again ]
  %value = load $number, ptr %from
  store $number %value, ptr %to
  %next_from = getelementptr $number, ptr %from, i64 %from_stride
  %next_to = getelementptr $number, ptr %to, i64 %to_stride
  %fewer = sub i64 %left, 1
  %is_over = icmp eq i64 %fewer, 0
  br i1 %is_over, label %over, label %again
over:
  ret void
}
