/* Written by `scripts/bench/guard.py --order`. It only puts the code of a verdict side by side, so that fewer pages
   are loaded. A name that no longer exists has no effect. */
SECTIONS { .text.verdict : {
*(
.text*.*humantime*
.text*._RINvMNtNtCs*_3std4sync9once_lockINtB3_8OnceLockINtNtB5_14reentrant_lock13ReentrantLockINtNtCs*_4core4cell7RefCellINtNtNtNtB7_2io8buffered10linewriter10LineWriterNtNtB2e_5stdio9StdoutRawEEEE10initializeNCINvB2_11get_or_initNCNvB2V_6stdout0E0zEB7_
.text*._RINvMNtNtCs*_3std4sync9once_lockINtB3_8OnceLockINtNtB5_14reentrant_lock13ReentrantLockINtNtCs*_4core4cell7RefCellINtNtNtNtB7_2io8buffered10linewriter10LineWriterNtNtB2e_5stdio9StdoutRawEEEE10initializeNCINvB2_11get_or_initNCNvB2V_7cleanup0E0zEB7_
.text*._RINvMNtNtCs*_3std4sync9once_lockINtB3_8OnceLockINtNtNtB5_6poison5mutex5MutexINtNtNtNtB7_2io8buffered9bufreader9BufReaderNtNtB1t_5stdio8StdinRawEEE10initializeNCINvB2_11get_or_initNCNvB26_5stdin0E0zEB7_
.text*._RINvMs_NtNtNtCs*_5alloc11collections5btree6removeINtNtB7_4node6HandleINtBY_7NodeRefNtNtBY_6marker3MutjNtNtNtNtNtNtCs*_3std3sys3pal4unix14stack_overflow11thread_info10ThreadInfoNtB1v_4LeafENtB1v_2KVE14remove_leaf_kvNCNvMs7_NtNtB7_3map5entryINtB3S_13OccupiedEntryjB1M_E9remove_kv0NtNtBb_5alloc6GlobalEB1Y_
.text*._RINvNtCs*_4core3ptr13drop_in_placeNtNtNtCs*_3std2io5error5ErrorEBM_
.text*._RINvNvMs2_NtCs*_5alloc7raw_vecINtB8_11RawVecInnerpE7reserve21do_reserve_and_handleNtNtBa_5alloc6GlobalEBa_
.text*._RINvNvMs2_NtCs*_5alloc7raw_vecINtB8_11RawVecInnerpE7reserve21do_reserve_and_handleNtNtBa_5alloc6GlobalECs*_3std
.text*._RINvNvMs2_NtCs*_5alloc7raw_vecINtB8_11RawVecInnerpE7reserve21do_reserve_and_handleNtNtBa_5alloc6GlobalECs*_9addr2line
.text*._RNCINvMs0_NtNtCs*_3std4sync4onceNtB8_4Once15call_once_forceNCINvMNtBa_9once_lockINtB1b_8OnceLockINtNtBa_14reentrant_lock13ReentrantLockINtNtCs*_4core4cell7RefCellINtNtNtNtBc_2io8buffered10linewriter10LineWriterNtNtB31_5stdio9StdoutRawEEEE10initializeNCINvB1a_11get_or_initNCNvB3I_6stdout0E0zE0E0Bc_
.text*._RNCINvMs0_NtNtCs*_3std4sync4onceNtB8_4Once15call_once_forceNCINvMNtBa_9once_lockINtB1b_8OnceLockINtNtBa_14reentrant_lock13ReentrantLockINtNtCs*_4core4cell7RefCellINtNtNtNtBc_2io8buffered10linewriter10LineWriterNtNtB31_5stdio9StdoutRawEEEE10initializeNCINvB1a_11get_or_initNCNvB3I_7cleanup0E0zE0E0Bc_
.text*._RNCINvMs0_NtNtCs*_3std4sync4onceNtB8_4Once15call_once_forceNCINvMNtBa_9once_lockINtB1b_8OnceLockINtNtNtBa_6poison5mutex5MutexINtNtNtNtBc_2io8buffered9bufreader9BufReaderNtNtB2g_5stdio8StdinRawEEE10initializeNCINvB1a_11get_or_initNCNvB2T_5stdin0E0zE0E0Bc_
.text*._RNCINvMs0_NtNtCs*_3std4sync4onceNtB8_4Once9call_onceNCNvNtBc_2rt7cleanup0E0Bc_
.text*._RNCNvNtNtNtCs*_3std3sys3env4unix6getenv0B9_
.text*._RNvCs*_7___rustc12___rust_alloc
.text*._RNvCs*_7___rustc14___rust_realloc
.text*._RNvMNtCs*_5alloc6stringNtB2_6String15from_utf8_lossy
.text*._RNvMNtNtNtNtCs*_3std3sys3pal4unix4timeNtB2_8Timespec12sub_timespec
.text*._RNvMNtNtNtNtCs*_3std3sys3pal4unix4timeNtB2_8Timespec3now
.text*._RNvMs0_NtNtNtNtCs*_3std3sys4sync4once5futexNtB5_4Once4call
.text*._RNvMs16_NtCs*_3std4pathNtB6_4Path10__ends_with
.text*._RNvMs16_NtCs*_3std4pathNtB6_4Path11to_path_buf
.text*._RNvMs16_NtCs*_3std4pathNtB6_4Path12__starts_with
.text*._RNvMs16_NtCs*_3std4pathNtB6_4Path13__strip_prefix
.text*._RNvMs16_NtCs*_3std4pathNtB6_4Path5__join
.text*._RNvMs16_NtCs*_3std4pathNtB6_4Path6is_dir
.text*._RNvMs16_NtCs*_3std4pathNtB6_4Path6parent
.text*._RNvMs2_NtCs*_3std2fsNtB5_4File8metadata
.text*._RNvMs2_NtCs*_5alloc7raw_vecNtB5_11RawVecInner10deallocateCs*_5gimli
.text*._RNvMs3_NtCs*_5alloc3stre12to_lowercase
.text*._RNvMs3_NtCs*_5alloc7raw_vecINtB5_6RawVecINtNtNtCs*_5gimli4read4unit14AttributeValueINtNtBR_12endian_slice11EndianSliceNtNtBT_9endianity12LittleEndianEjEE8grow_oneCs*_3std
.text*._RNvMs3_NtNtCs*_4core3ffi5c_strNtB5_4CStr19from_bytes_with_nul
.text*._RNvMs4_NtCs*_5alloc7raw_vecNtB5_11RawVecInner11finish_growB7_
.text*._RNvMs4_NtCs*_5alloc7raw_vecNtB5_11RawVecInner11finish_growCs*_3std
.text*._RNvMs4_NtCs*_5alloc7raw_vecNtB5_11RawVecInner11finish_growCs*_5gimli
.text*._RNvMs4_NtCs*_5alloc7raw_vecNtB5_11RawVecInner14grow_amortizedCs*_5gimli
.text*._RNvMs5_NtNtCs*_3std2io5errorNtB5_5Error4kind
.text*._RNvMs8_NtCs*_3std4pathNtB5_10Components25parse_next_component_back
.text*._RNvMs8_NtCs*_3std4pathNtB5_10Components7as_path
.text*._RNvMs_NtNtNtCs*_3std2io8buffered9bufwriterINtB4_9BufWriterNtNtB8_5stdio9StdoutRawE9flush_bufBa_
.text*._RNvMsa_NtCs*_4core3fmtNtB5_9Formatter3pad
.text*._RNvMsi_NtNtNtCs*_3std3sys2fs4unixNtB5_4File6open_c
.text*._RNvMsl_NtCs*_3std2fsNtB5_11OpenOptions5__open
.text*._RNvMsr_NtCs*_3std4pathNtB5_7PathBuf3pop
.text*._RNvMsr_NtCs*_3std4pathNtB5_7PathBuf5__push
.text*._RNvMsu_NtNtCs*_4core3str7patternNtB5_11StrSearcher3new
.text*._RNvNtCs*_3std3env4__var
.text*._RNvNtCs*_3std3env7__var_os
.text*._RNvNtCs*_3std3env7args_os
.text*._RNvNtCs*_3std4path18compare_components
.text*._RNvNtCs*_4core3fmt5write
.text*._RNvNtNtCs*_3std3sys2fs12canonicalize
.text*._RNvNtNtCs*_3std3sys2fs16symlink_metadata
.text*._RNvNtNtCs*_3std3sys2fs8metadata
.text*._RNvNtNtCs*_3std3sys2fs9read_link
.text*._RNvNtNtCs*_4core3str5count14do_count_chars
.text*._RNvNtNtCs*_4core3str8converts9from_utf8
.text*._RNvNtNtCs*_4core5slice6memchr14memchr_aligned
.text*._RNvNtNtCs*_4core5slice6memchr7memrchr
.text*._RNvNtNtNtCs*_3std3sys2fs4unix12canonicalize
.text*._RNvNtNtNtCs*_3std3sys2fs4unix8readlink
.text*._RNvNtNtNtCs*_3std3sys2fs4unix9try_statx
.text*._RNvNtNtNtCs*_3std3sys6random5linux19hashmap_random_keys
.text*._RNvNtNtNtNtNtCs*_3std3sys3pal4unix14stack_overflow11thread_info16set_current_info
.text*._RNvNtNtNtNtNtCs*_3std3sys3pal4unix14stack_overflow3imp12drop_handler
.text*._RNvNtNtNtNtNtCs*_3std3sys3pal4unix14stack_overflow3imp12make_handler
.text*._RNvNvNtCs*_5alloc3fmt6format12format_inner
.text*._RNvNvNtNtNtNtCs*_3std3sys4args4unix3imp15ARGV_INIT_ARRAY12init_wrapper
.text*._RNvXs1Y_NtCs*_3std4pathNtB6_9ComponentNtNtCs*_4core3cmp9PartialEq2eq
.text*._RNvXs1_NtCs*_5alloc7raw_vecINtB5_6RawVechENtNtNtCs*_4core3ops4drop4Drop4dropCs*_5gimli
.text*._RNvXs1i_NtCs*_4core3fmtReNtB6_7Display3fmtCs*_14rustc_demangle
.text*._RNvXs2_NtNtCs*_4core3str5lossyNtB5_10Utf8ChunksNtNtNtNtB9_4iter6traits8iterator8Iterator4next
.text*._RNvXs3_NtCs*_4core4bstrNtB5_7ByteStrNtNtB7_3fmt7Display3fmt
.text*._RNvXs4_NtCs*_3std3envNtB5_10SplitPathsNtNtNtNtCs*_4core4iter6traits8iterator8Iterator4next
.text*._RNvXs4_NtCs*_5alloc6stringNtB5_6StringNtNtCs*_4core5clone5Clone5clone
.text*._RNvXs6_NtNtCs*_3std2io5stdioNtB5_9StdinLockNtB7_4Read8read_buf
.text*._RNvXsP_NtCs*_5alloc6stringNtB5_6StringINtNtCs*_4core7convert4FromINtNtB7_6borrow3CoweEE4from
.text*._RNvXsZ_NtCs*_5alloc6stringNtB5_6StringNtNtCs*_4core3fmt5Write9write_str
.text*._RNvXsZ_NtCs*_5alloc6stringNtB5_6StringNtNtCs*_4core3fmt5Write9write_str.144
.text*._RNvXs_NtNtCs*_3std2io5stdioNtB4_9StdoutRawNtB6_5Write9write_all
.text*._RNvXse_NtNtCs*_3std2io5stdioNtB5_6StdoutNtB7_5Write9write_all
.text*._RNvXsi_NtCs*_3std4pathNtB5_10ComponentsNtNtNtNtCs*_4core4iter6traits8iterator8Iterator4next
.text*._RNvXsi_NtNtCs*_3std2io5stdioNtB5_10StdoutLockNtB7_5Write9write_all
.text*._RNvXsj_NtCs*_3std4pathNtB5_10ComponentsNtNtNtNtCs*_4core4iter6traits12double_ended19DoubleEndedIterator9next_back
.text*._RNvXsq_NtCs*_5alloc6stringNtB5_6StringNtNtCs*_4core3fmt7Display3fmt
.text*._RNvXsv_NtNtCs*_4core3str7patternNtB5_11StrSearcherNtB5_8Searcher10next_match
.text*._ZN100_$LT$$RF$mut$u20$serde_json..ser..Serializer$LT$W$C$F$GT$$u20$as$u20$serde_core..ser..Serializer$GT$13serialize_str*
.text*._ZN102_$LT$core..iter..adapters..map..Map$LT$I$C$F$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4fold*
.text*._ZN102_$LT$core..iter..adapters..map..Map$LT$I$C$F$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4next*
.text*._ZN104_$LT$core..iter..adapters..cloned..Cloned$LT$I$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4fold*
.text*._ZN104_$LT$core..iter..adapters..cloned..Cloned$LT$I$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4next*
.text*._ZN105_$LT$agw..guard..policy..syntax..Flags$u20$as$u20$core..convert..TryFrom$LT$alloc..string..String$GT$$GT$8try_from*
.text*._ZN105_$LT$agw..guard..policy..syntax..Roles$u20$as$u20$core..convert..TryFrom$LT$alloc..string..String$GT$$GT$8try_from*
.text*._ZN106_$LT$core..iter..adapters..GenericShunt$LT$I$C$R$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$8try_fold*
.text*._ZN106_$LT$core..iter..adapters..chain..Chain$LT$A$C$B$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4next*
.text*._ZN108_$LT$alloc..collections..btree..map..Iter$LT$K$C$V$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4next*
.text*._ZN10serde_core2de5impls87_$LT$impl$u20$serde_core..de..Deserialize$u20$for$u20$core..option..Option$LT$T$GT$$GT$11deserialize*
.text*._ZN10serde_core3ser12SerializeMap15serialize_entry*
.text*._ZN10serde_json2de10from_trait*
.text*._ZN10serde_json2de21Deserializer$LT$R$GT$11parse_ident*
.text*._ZN10serde_json2de21Deserializer$LT$R$GT$12parse_number*
.text*._ZN10serde_json2de21Deserializer$LT$R$GT$13parse_integer*
.text*._ZN10serde_json2de21Deserializer$LT$R$GT$18parse_object_colon*
.text*._ZN10serde_json2de21Deserializer$LT$R$GT$3end*
.text*._ZN10serde_json2de21Deserializer$LT$R$GT$7end_map*
.text*._ZN10serde_json2de21Deserializer$LT$R$GT$7end_seq*
.text*._ZN10serde_json3ser18format_escaped_str*
.text*._ZN10serde_json3ser27format_escaped_str_contents*
.text*._ZN10serde_json4read11next_or_eof*
.text*._ZN10serde_json4read12parse_escape*
.text*._ZN10serde_json4read9SliceRead14skip_to_escape*
.text*._ZN10serde_json4read9SliceRead19skip_to_escape_slow*
.text*._ZN10serde_json5value3ser81_$LT$impl$u20$serde_core..ser..Serialize$u20$for$u20$serde_json..value..Value$GT$9serialize*
.text*._ZN10serde_json5value8to_value*
.text*._ZN111_$LT$alloc..vec..Vec$LT$T$GT$$u20$as$u20$alloc..vec..spec_from_iter_nested..SpecFromIterNested$LT$T$C$I$GT$$GT$9from_iter*
.text*._ZN112_$LT$alloc..collections..btree..set..IntoIter$LT$T$C$A$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4next*
.text*._ZN114_$LT$core..iter..adapters..flatten..FlatMap$LT$I$C$U$C$F$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4next*
.text*._ZN118_$LT$agw..guard..effects..value..Value$u20$as$u20$core..convert..From$LT$$RF$agw..guard..effects..value..Value$GT$$GT$4from*
.text*._ZN120_$LT$alloc..collections..btree..set..BTreeSet$LT$T$GT$$u20$as$u20$core..iter..traits..collect..FromIterator$LT$T$GT$$GT$9from_iter*
.text*._ZN142_$LT$alloc..vec..Vec$LT$T$C$A1$GT$$u20$as$u20$alloc..vec..spec_extend..SpecExtend$LT$T$C$alloc..vec..into_iter..IntoIter$LT$T$C$A2$GT$$GT$$GT$11spec_extend*
.text*._ZN171_$LT$$LT$$RF$mut$u20$serde_json..ser..Serializer$LT$W$C$F$GT$$u20$as$u20$serde_core..ser..Serializer$GT$..collect_str..Adapter$LT$W$C$F$GT$$u20$as$u20$core..fmt..Write$GT$9write_str*
.text*._ZN191_$LT$agw..guard..policy..rule.._..$LT$impl$u20$serde_core..de..Deserialize$u20$for$u20$agw..guard..policy..rule..Action$GT$..deserialize..__FieldVisitor$u20$as$u20$serde_core..de..Visitor$GT$9visit_str*
.text*._ZN193_$LT$agw..guard..policy..rule.._..$LT$impl$u20$serde_core..de..Deserialize$u20$for$u20$agw..guard..policy..rule..Language$GT$..deserialize..__FieldVisitor$u20$as$u20$serde_core..de..Visitor$GT$9visit_str*
.text*._ZN3agw5guard3cli3run*
.text*._ZN3agw5guard3cli5Scope5place*
.text*._ZN3agw5guard3cli5Scope6policy*
.text*._ZN3agw5guard5audit1_81_$LT$impl$u20$serde_core..ser..Serialize$u20$for$u20$agw..guard..audit..Entry$GT$9serialize*
.text*._ZN3agw5guard5audit5files*
.text*._ZN3agw5guard5event5Event7subject*
.text*._ZN3agw5guard5judge11Permissions5check*
.text*._ZN3agw5guard5judge11credentials11Credentials7look_up*
.text*._ZN3agw5guard5judge11credentials11Credentials7look_up28_$u7b$$u7b$closure$u7d$$u7d$*
.text*._ZN3agw5guard5judge11credentials5below*
.text*._ZN3agw5guard5judge11credentials8relation*
.text*._ZN3agw5guard5judge11interactive14is_among_rules*
.text*._ZN3agw5guard5judge11interactive5judge*
.text*._ZN3agw5guard5judge11interactive7Session3git*
.text*._ZN3agw5guard5judge1_83_$LT$impl$u20$serde_core..ser..Serialize$u20$for$u20$agw..guard..judge..Verdict$GT$9serialize*
.text*._ZN3agw5guard5judge3git10GitCommand4read*
.text*._ZN3agw5guard5judge3git10GitCommand4take*
.text*._ZN3agw5guard5judge5areas12has_wildcard*
.text*._ZN3agw5guard5judge5areas4Area18covers_in_any_case*
.text*._ZN3agw5guard5judge5areas4Area7matches*
.text*._ZN3agw5guard5judge5areas5Areas13writable_root*
.text*._ZN3agw5guard5judge5areas5Areas16check_not_secret*
.text*._ZN3agw5guard5judge5areas5Areas17check_not_private*
.text*._ZN3agw5guard5judge5areas5Areas19check_not_protected*
.text*._ZN3agw5guard5judge5judge*
.text*._ZN3agw5guard5judge9suspicion8may_push*
.text*._ZN3agw5guard5paths4View10changes_at*
.text*._ZN3agw5guard5paths4View10is_removed*
.text*._ZN3agw5guard5paths4View11link_target*
.text*._ZN3agw5guard5paths4View12stays_folder*
.text*._ZN3agw5guard5paths4View7origins*
.text*._ZN3agw5guard5paths4View7resolve*
.text*._ZN3agw5guard5paths4View9may_exist*
.text*._ZN3agw5guard5paths4Walk7enqueue*
.text*._ZN3agw5guard5paths6folded*
.text*._ZN3agw5guard5paths7pattern11split_first*
.text*._ZN3agw5guard5paths7pattern13split_literal*
.text*._ZN3agw5guard5paths7pattern7matches*
.text*._ZN3agw5guard5paths9is_stream*
.text*._ZN3agw5guard5place5Place3new*
.text*._ZN3agw5guard5shell4word51_$LT$impl$u20$agw..guard..shell..cursor..Parser$GT$13unquoted_part*
.text*._ZN3agw5guard5shell4word51_$LT$impl$u20$agw..guard..shell..cursor..Parser$GT$4word*
.text*._ZN3agw5guard5shell4word51_$LT$impl$u20$agw..guard..shell..cursor..Parser$GT$9next_word*
.text*._ZN3agw5guard5shell4word9push_text*
.text*._ZN3agw5guard5shell6cursor11name_length*
.text*._ZN3agw5guard5shell6cursor6Parser10count_part*
.text*._ZN3agw5guard5shell6cursor6Parser10skip_lines*
.text*._ZN3agw5guard5shell6cursor6Parser10take_while*
.text*._ZN3agw5guard5shell6cursor6Parser11eat_keyword*
.text*._ZN3agw5guard5shell6cursor6Parser11skip_blanks*
.text*._ZN3agw5guard5shell6cursor6Parser12sees_keyword*
.text*._ZN3agw5guard5shell6cursor6Parser17sees_continuation*
.text*._ZN3agw5guard5shell6cursor6Parser3eat*
.text*._ZN3agw5guard5shell6cursor6Parser4peek*
.text*._ZN3agw5guard5shell6cursor6Parser4rest*
.text*._ZN3agw5guard5shell6cursor6Parser4take*
.text*._ZN3agw5guard5shell6cursor6Parser6expect*
.text*._ZN3agw5guard5shell6cursor6Parser7fail_if*
.text*._ZN3agw5guard5shell6cursor6Parser8sees_any*
.text*._ZN3agw5guard5shell6cursor9ends_word*
.text*._ZN3agw5guard5shell7grammar51_$LT$impl$u20$agw..guard..shell..cursor..Parser$GT$12whole_script*
.text*._ZN3agw5guard5shell7grammar51_$LT$impl$u20$agw..guard..shell..cursor..Parser$GT$6script*
.text*._ZN3agw5guard5shell7grammar51_$LT$impl$u20$agw..guard..shell..cursor..Parser$GT$8pipeline*
.text*._ZN3agw5guard5shell7grammar51_$LT$impl$u20$agw..guard..shell..cursor..Parser$GT$9sees_word*
.text*._ZN3agw5guard5shell8redirect51_$LT$impl$u20$agw..guard..shell..cursor..Parser$GT$8redirect*
.text*._ZN3agw5guard6policy4file10PolicyFile5merge*
.text*._ZN3agw5guard6policy4file4Base5named*
.text*._ZN3agw5guard6policy4file5globs*
.text*._ZN3agw5guard6policy4rule1_90_$LT$impl$u20$serde_core..de..Deserialize$u20$for$u20$agw..guard..policy..rule..Action$GT$11deserialize*
.text*._ZN3agw5guard6policy6Policy10rule_names*
.text*._ZN3agw5guard6policy6Policy11owners_file*
.text*._ZN3agw5guard6policy6Policy15has_subcommands*
.text*._ZN3agw5guard6policy6Policy4load*
.text*._ZN3agw5guard6policy6Policy4rule*
.text*._ZN3agw5guard6policy6Policy7builtin*
.text*._ZN3agw5guard6policy6Policy7is_path*
.text*._ZN3agw5guard6policy6Policy8has_rule*
.text*._ZN3agw5guard6policy6syntax1_91_$LT$impl$u20$serde_core..de..Deserialize$u20$for$u20$agw..guard..policy..syntax..Flags$GT$11deserialize*
.text*._ZN3agw5guard6policy6syntax1_91_$LT$impl$u20$serde_core..de..Deserialize$u20$for$u20$agw..guard..policy..syntax..Roles$GT$11deserialize*
.text*._ZN3agw5guard6policy6syntax4Flag5parse*
.text*._ZN3agw5guard6policy6syntax4Flag8is_named*
.text*._ZN3agw5guard6policy6syntax4Role5parse*
.text*._ZN3agw5guard6policy6syntax4Role7checked*
.text*._ZN3agw5guard6policy6syntax5Flags4find*
.text*._ZN3agw5guard6policy6syntax5Flags9put_first*
.text*._ZN3agw5guard6policy6syntax9is_listed*
.text*._ZN3agw5guard6policy7builtin10rules_from*
.text*._ZN3agw5guard6policy7builtin4text*
.text*._ZN3agw5guard7effects5state4Flow10either_way*
.text*._ZN3agw5guard7effects5state4Flow5ended*
.text*._ZN3agw5guard7effects5state4Flow6silent*
.text*._ZN3agw5guard7effects5state5State2or*
.text*._ZN3agw5guard7effects5tools45_$LT$impl$u20$agw..guard..effects..Tracer$GT$5field*
.text*._ZN3agw5guard7effects5tools45_$LT$impl$u20$agw..guard..effects..Tracer$GT$9tool_path*
.text*._ZN3agw5guard7effects5trace*
.text*._ZN3agw5guard7effects5value3one*
.text*._ZN3agw5guard7effects5value4size*
.text*._ZN3agw5guard7effects5value5Value10split_once*
.text*._ZN3agw5guard7effects5value5Value10unknown_at*
.text*._ZN3agw5guard7effects5value5Value12is_digits_or*
.text*._ZN3agw5guard7effects5value5Value12strip_prefix*
.text*._ZN3agw5guard7effects5value5Value14name_and_value*
.text*._ZN3agw5guard7effects5value5Value18has_parent_segment*
.text*._ZN3agw5guard7effects5value5Value3new*
.text*._ZN3agw5guard7effects5value5Value4push*
.text*._ZN3agw5guard7effects5value5Value5slice*
.text*._ZN3agw5guard7effects5value5Value9base_name*
.text*._ZN3agw5guard7effects5value5Value9join_path*
.text*._ZN3agw5guard7effects5value5lines*
.text*._ZN3agw5guard7effects5value7bounded*
.text*._ZN3agw5guard7effects5value7some_of*
.text*._ZN3agw5guard7effects6Origin5whole*
.text*._ZN3agw5guard7effects6Tracer4emit*
.text*._ZN3agw5guard7effects6Tracer6record*
.text*._ZN3agw5guard7effects6expand45_$LT$impl$u20$agw..guard..effects..Tracer$GT$10expansions*
.text*._ZN3agw5guard7effects6launch45_$LT$impl$u20$agw..guard..effects..Tracer$GT$7program*
.text*._ZN3agw5guard7effects6launch45_$LT$impl$u20$agw..guard..effects..Tracer$GT$8rule_for*
.text*._ZN3agw5guard7effects6launch45_$LT$impl$u20$agw..guard..effects..Tracer$GT$9launch_as*
.text*._ZN3agw5guard7effects6output45_$LT$impl$u20$agw..guard..effects..Tracer$GT$7printed*
.text*._ZN3agw5guard7effects6script45_$LT$impl$u20$agw..guard..effects..Tracer$GT$10file_names*
.text*._ZN3agw5guard7effects6script45_$LT$impl$u20$agw..guard..effects..Tracer$GT$10shell_flow*
.text*._ZN3agw5guard7effects6script45_$LT$impl$u20$agw..guard..effects..Tracer$GT$13printed_after*
.text*._ZN3agw5guard7effects6script45_$LT$impl$u20$agw..guard..effects..Tracer$GT$4list*
.text*._ZN3agw5guard7effects6script45_$LT$impl$u20$agw..guard..effects..Tracer$GT$5shell*
.text*._ZN3agw5guard7effects6script45_$LT$impl$u20$agw..guard..effects..Tracer$GT$6script*
.text*._ZN3agw5guard7effects6script45_$LT$impl$u20$agw..guard..effects..Tracer$GT$7command*
.text*._ZN3agw5guard7effects6script45_$LT$impl$u20$agw..guard..effects..Tracer$GT$8pipeline*
.text*._ZN3agw5guard7effects7listing45_$LT$impl$u20$agw..guard..effects..Tracer$GT$24check_names_are_no_flags*
.text*._ZN3agw5guard7effects7operand45_$LT$impl$u20$agw..guard..effects..Tracer$GT$10apply_role*
.text*._ZN3agw5guard7effects7operand45_$LT$impl$u20$agw..guard..effects..Tracer$GT$12real_folders*
.text*._ZN3agw5guard7effects7operand45_$LT$impl$u20$agw..guard..effects..Tracer$GT$12touch_folder*
.text*._ZN3agw5guard7effects7operand45_$LT$impl$u20$agw..guard..effects..Tracer$GT$13apply_to_word*
.text*._ZN3agw5guard7effects7operand45_$LT$impl$u20$agw..guard..effects..Tracer$GT$13touch_exactly*
.text*._ZN3agw5guard7effects7operand45_$LT$impl$u20$agw..guard..effects..Tracer$GT$5touch*
.text*._ZN3agw5guard7effects7program45_$LT$impl$u20$agw..guard..effects..Tracer$GT$11apply_flags*
.text*._ZN3agw5guard7effects7program45_$LT$impl$u20$agw..guard..effects..Tracer$GT$12apply_action*
.text*._ZN3agw5guard7effects7program45_$LT$impl$u20$agw..guard..effects..Tracer$GT$12assign_roles*
.text*._ZN3agw5guard7effects7program45_$LT$impl$u20$agw..guard..effects..Tracer$GT$12check_folder*
.text*._ZN3agw5guard7effects7program45_$LT$impl$u20$agw..guard..effects..Tracer$GT$15apply_arguments*
.text*._ZN3agw5guard7effects7program45_$LT$impl$u20$agw..guard..effects..Tracer$GT$19without_subcommands*
.text*._ZN3agw5guard7effects7program45_$LT$impl$u20$agw..guard..effects..Tracer$GT$21command_or_subcommand*
.text*._ZN3agw5guard7effects7program45_$LT$impl$u20$agw..guard..effects..Tracer$GT$21command_or_subcommand28_$u7b$$u7b$closure$u7d$$u7d$*
.text*._ZN3agw5guard7effects7program45_$LT$impl$u20$agw..guard..effects..Tracer$GT$22check_order_is_certain*
.text*._ZN3agw5guard7effects7program45_$LT$impl$u20$agw..guard..effects..Tracer$GT$7by_rule*
.text*._ZN3agw5guard7effects9arguments19has_dangerous_flags*
.text*._ZN3agw5guard7effects9arguments6Reader4take*
.text*._ZN3agw5guard7effects9arguments9Arguments3has*
.text*._ZN3agw5guard7effects9arguments9Arguments4read*
.text*._ZN3agw5guard7effects9languages45_$LT$impl$u20$agw..guard..effects..Tracer$GT$8language*
.text*._ZN3agw5guard7effects9variables45_$LT$impl$u20$agw..guard..effects..Tracer$GT$21launch_with_variables*
.text*._ZN3agw5guard7explain9for_agent*
.text*._ZN3agw5guard7secrets6groups*
.text*._ZN3agw5guard9temporary9Temporary7holding*
.text*._ZN3agw6common4mask4mask*
.text*._ZN3agw6common4mask5forms14is_secret_name*
.text*._ZN3std2io5Write9write_all*
.text*._ZN3std3ffi6os_str5OsStr20eq_ignore_ascii_case*
.text*._ZN3std3sys9backtrace28__rust_begin_short_backtrace*
.text*._ZN3std4path4Path4join*
.text*._ZN3std6thread5local17LocalKey$LT$T$GT$4with*
.text*._ZN44_$LT$$RF$T$u20$as$u20$core..fmt..Display$GT$3fmt*
.text*._ZN4core3ptr100drop_in_place$LT$alloc..vec..Vec$LT$alloc..vec..Vec$LT$agw..guard..effects..value..Value$GT$$GT$$GT$*
.text*._ZN4core3ptr100drop_in_place$LT$std..sync..once_lock..OnceLock$LT$alloc..vec..Vec$LT$std..path..PathBuf$GT$$GT$$GT$*
.text*._ZN4core3ptr102drop_in_place$LT$$u5b$$LP$agw..guard..effects..Access$C$agw..guard..effects..value..Value$RP$$u5d$$GT$*
.text*._ZN4core3ptr103drop_in_place$LT$$u5b$indexmap..Bucket$LT$alloc..string..String$C$serde_json..value..Value$GT$$u5d$$GT$*
.text*._ZN4core3ptr105drop_in_place$LT$alloc..vec..Vec$LT$$LP$agw..guard..shell..Join$C$agw..guard..shell..Pipeline$RP$$GT$$GT$*
.text*._ZN4core3ptr116drop_in_place$LT$alloc..vec..Vec$LT$indexmap..Bucket$LT$alloc..string..String$C$serde_json..value..Value$GT$$GT$$GT$*
.text*._ZN4core3ptr122drop_in_place$LT$alloc..vec..Vec$LT$$LP$alloc..string..String$C$alloc..vec..Vec$LT$agw..guard..shell..Part$GT$$RP$$GT$$GT$*
.text*._ZN4core3ptr125drop_in_place$LT$core..iter..adapters..peekable..Peekable$LT$core..iter..adapters..skip..Skip$LT$std..env..ArgsOs$GT$$GT$$GT$*
.text*._ZN4core3ptr156drop_in_place$LT$$u5b$$LP$agw..guard..effects..value..Value$C$alloc..collections..btree..set..BTreeSet$LT$agw..guard..effects..value..Value$GT$$RP$$u5d$$GT$*
.text*._ZN4core3ptr162drop_in_place$LT$core..iter..adapters..flatten..Flatten$LT$alloc..vec..into_iter..IntoIter$LT$alloc..vec..Vec$LT$agw..guard..effects..value..Value$GT$$GT$$GT$$GT$*
.text*._ZN4core3ptr169drop_in_place$LT$alloc..vec..Vec$LT$$LP$agw..guard..effects..value..Value$C$alloc..collections..btree..set..BTreeSet$LT$agw..guard..effects..value..Value$GT$$RP$$GT$$GT$*
.text*._ZN4core3ptr341drop_in_place$LT$core..iter..adapters..flatten..FlatMap$LT$alloc..collections..btree..set..Iter$LT$agw..guard..effects..value..Value$GT$$C$alloc..collections..btree..set..BTreeSet$LT$agw..guard..effects..value..Value$GT$$C$agw..guard..effects..script..$LT$impl$u20$agw..guard..effects..Tracer$GT$..simple..$u7b$$u7b$closure$u7d$$u7d$$GT$$GT$*
.text*._ZN4core3ptr42drop_in_place$LT$std..io..error..Error$GT$*
.text*._ZN4core3ptr43drop_in_place$LT$agw..guard..cli..Scope$GT$*
.text*._ZN4core3ptr44drop_in_place$LT$agw..common..dirs..Dirs$GT$*
.text*._ZN4core3ptr44drop_in_place$LT$agw..guard..paths..View$GT$*
.text*._ZN4core3ptr44drop_in_place$LT$agw..guard..shell..Form$GT$*
.text*._ZN4core3ptr44drop_in_place$LT$agw..guard..shell..List$GT$*
.text*._ZN4core3ptr45drop_in_place$LT$agw..guard..audit..Entry$GT$*
.text*._ZN4core3ptr45drop_in_place$LT$agw..guard..event..Event$GT$*
.text*._ZN4core3ptr45drop_in_place$LT$agw..guard..place..Place$GT$*
.text*._ZN4core3ptr45drop_in_place$LT$agw..guard..shell..Piece$GT$*
.text*._ZN4core3ptr45drop_in_place$LT$serde_json..value..Value$GT$*
.text*._ZN4core3ptr46drop_in_place$LT$std..io..stdio..StdinLock$GT$*
.text*._ZN4core3ptr47drop_in_place$LT$agw..guard..effects..Trace$GT$*
.text*._ZN4core3ptr47drop_in_place$LT$agw..guard..policy..Policy$GT$*
.text*._ZN4core3ptr47drop_in_place$LT$agw..guard..shell..Command$GT$*
.text*._ZN4core3ptr48drop_in_place$LT$agw..guard..effects..Origin$GT$*
.text*._ZN4core3ptr48drop_in_place$LT$agw..guard..judge..Decision$GT$*
.text*._ZN4core3ptr48drop_in_place$LT$agw..guard..shell..Redirect$GT$*
.text*._ZN4core3ptr495drop_in_place$LT$alloc..collections..btree..dedup_sorted_iter..DedupSortedIter$LT$agw..guard..effects..value..Value$C$alloc..collections..btree..set_val..SetValZST$C$core..iter..adapters..map..Map$LT$alloc..vec..into_iter..IntoIter$LT$agw..guard..effects..value..Value$GT$$C$alloc..collections..btree..set..BTreeSet$LT$agw..guard..effects..value..Value$GT$..from_sorted_iter$LT$alloc..vec..into_iter..IntoIter$LT$agw..guard..effects..value..Value$GT$$GT$..$u7b$$u7b$closure$u7d$$u7d$$GT$$GT$$GT$*
.text*._ZN4core3ptr49drop_in_place$LT$agw..guard..cli..HookOptions$GT$*
.text*._ZN4core3ptr49drop_in_place$LT$agw..guard..effects..Finding$GT$*
.text*._ZN4core3ptr507drop_in_place$LT$alloc..collections..btree..dedup_sorted_iter..DedupSortedIter$LT$agw..guard..effects..value..Value$C$alloc..collections..btree..set_val..SetValZST$C$core..iter..adapters..map..Map$LT$core..array..iter..IntoIter$LT$agw..guard..effects..value..Value$C$1_usize$GT$$C$alloc..collections..btree..set..BTreeSet$LT$agw..guard..effects..value..Value$GT$..from_sorted_iter$LT$core..array..iter..IntoIter$LT$agw..guard..effects..value..Value$C$1_usize$GT$$GT$..$u7b$$u7b$closure$u7d$$u7d$$GT$$GT$$GT$*
.text*._ZN4core3ptr51drop_in_place$LT$agw..guard..judge..Permissions$GT$*
.text*._ZN4core3ptr51drop_in_place$LT$agw..guard..judge..areas..Area$GT$*
.text*._ZN4core3ptr51drop_in_place$LT$agw..guard..policy..rule..Rule$GT$*
.text*._ZN4core3ptr51drop_in_place$LT$agw..guard..policy..rule..When$GT$*
.text*._ZN4core3ptr53drop_in_place$LT$agw..guard..temporary..Temporary$GT$*
.text*._ZN4core3ptr54drop_in_place$LT$$u5b$agw..guard..shell..Part$u5d$$GT$*
.text*._ZN4core3ptr54drop_in_place$LT$agw..guard..effects..state..State$GT$*
.text*._ZN4core3ptr54drop_in_place$LT$agw..guard..effects..value..Value$GT$*
.text*._ZN4core3ptr55drop_in_place$LT$agw..guard..judge..git..GitCommand$GT$*
.text*._ZN4core3ptr55drop_in_place$LT$agw..guard..policy..rule..Examples$GT$*
.text*._ZN4core3ptr56drop_in_place$LT$$u5b$agw..guard..judge..Reason$u5d$$GT$*
.text*._ZN4core3ptr56drop_in_place$LT$$u5b$agw..guard..paths..Change$u5d$$GT$*
.text*._ZN4core3ptr57drop_in_place$LT$agw..guard..policy..file..PolicyFile$GT$*
.text*._ZN4core3ptr58drop_in_place$LT$$u5b$agw..guard..paths..Resolved$u5d$$GT$*
.text*._ZN4core3ptr59drop_in_place$LT$$u5b$agw..guard..effects..Finding$u5d$$GT$*
.text*._ZN4core3ptr60drop_in_place$LT$agw..guard..judge..interactive..Session$GT$*
.text*._ZN4core3ptr61drop_in_place$LT$$u5b$agw..guard..policy..rule..Rule$u5d$$GT$*
.text*._ZN4core3ptr62drop_in_place$LT$agw..guard..effects..arguments..Arguments$GT$*
.text*._ZN4core3ptr62drop_in_place$LT$alloc..vec..Vec$LT$std..path..PathBuf$GT$$GT$*
.text*._ZN4core3ptr63drop_in_place$LT$$u5b$agw..guard..effects..state..Flow$u5d$$GT$*
.text*._ZN4core3ptr64drop_in_place$LT$$u5b$agw..guard..effects..value..Value$u5d$$GT$*
.text*._ZN4core3ptr64drop_in_place$LT$agw..guard..judge..credentials..Credentials$GT$*
.text*._ZN4core3ptr65drop_in_place$LT$alloc..vec..Vec$LT$alloc..string..String$GT$$GT$*
.text*._ZN4core3ptr67drop_in_place$LT$alloc..vec..Vec$LT$agw..guard..paths..Walk$GT$$GT$*
.text*._ZN4core3ptr67drop_in_place$LT$alloc..vec..Vec$LT$agw..guard..shell..List$GT$$GT$*
.text*._ZN4core3ptr67drop_in_place$LT$alloc..vec..Vec$LT$agw..guard..shell..Part$GT$$GT$*
.text*._ZN4core3ptr69drop_in_place$LT$alloc..vec..Vec$LT$agw..guard..judge..Reason$GT$$GT$*
.text*._ZN4core3ptr69drop_in_place$LT$alloc..vec..Vec$LT$agw..guard..paths..Change$GT$$GT$*
.text*._ZN4core3ptr70drop_in_place$LT$alloc..vec..Vec$LT$agw..guard..shell..Command$GT$$GT$*
.text*._ZN4core3ptr70drop_in_place$LT$alloc..vec..Vec$LT$std..ffi..os_str..OsString$GT$$GT$*
.text*._ZN4core3ptr71drop_in_place$LT$alloc..vec..Vec$LT$agw..guard..paths..Resolved$GT$$GT$*
.text*._ZN4core3ptr71drop_in_place$LT$alloc..vec..Vec$LT$agw..guard..shell..Redirect$GT$$GT$*
.text*._ZN4core3ptr72drop_in_place$LT$alloc..vec..Vec$LT$agw..guard..effects..Finding$GT$$GT$*
.text*._ZN4core3ptr74drop_in_place$LT$$u5b$agw..guard..shell..redirect..PendingHeredoc$u5d$$GT$*
.text*._ZN4core3ptr74drop_in_place$LT$alloc..vec..Vec$LT$agw..guard..judge..areas..Area$GT$$GT$*
.text*._ZN4core3ptr74drop_in_place$LT$alloc..vec..Vec$LT$agw..guard..policy..rule..Rule$GT$$GT$*
.text*._ZN4core3ptr74drop_in_place$LT$alloc..vec..Vec$LT$agw..guard..policy..rule..When$GT$$GT$*
.text*._ZN4core3ptr75drop_in_place$LT$$LP$std..path..PathBuf$C$agw..guard..paths..Change$RP$$GT$*
.text*._ZN4core3ptr77drop_in_place$LT$alloc..vec..Vec$LT$agw..guard..effects..value..Value$GT$$GT$*
.text*._ZN4core3ptr81drop_in_place$LT$alloc..vec..Vec$LT$agw..guard..effects..listing..Listing$GT$$GT$*
.text*._ZN4core3ptr87drop_in_place$LT$$u5b$alloc..vec..Vec$LT$agw..guard..effects..value..Value$GT$$u5d$$GT$*
.text*._ZN4core3ptr87drop_in_place$LT$alloc..vec..Vec$LT$agw..guard..shell..redirect..PendingHeredoc$GT$$GT$*
.text*._ZN4core3ptr90drop_in_place$LT$alloc..vec..Vec$LT$alloc..vec..Vec$LT$agw..guard..shell..Part$GT$$GT$$GT$*
.text*._ZN4core3ptr91drop_in_place$LT$core..result..Result$LT$std..path..PathBuf$C$std..io..error..Error$GT$$GT$*
.text*._ZN4core3ptr97drop_in_place$LT$alloc..vec..Vec$LT$$LP$alloc..string..String$C$$RF$$u5b$$RF$str$u5d$$RP$$GT$$GT$*
.text*._ZN4core3ptr97drop_in_place$LT$alloc..vec..Vec$LT$$LP$alloc..string..String$C$alloc..string..String$RP$$GT$$GT$*
.text*._ZN4core3ptr98drop_in_place$LT$alloc..vec..Vec$LT$$LP$std..path..PathBuf$C$agw..guard..paths..Change$RP$$GT$$GT$*
.text*._ZN4core3str21_$LT$impl$u20$str$GT$11starts_with*
.text*._ZN4core3str21_$LT$impl$u20$str$GT$12trim_matches*
.text*._ZN4core3str21_$LT$impl$u20$str$GT$16trim_end_matches*
.text*._ZN4core3str21_$LT$impl$u20$str$GT$18trim_start_matches*
.text*._ZN4core3str21_$LT$impl$u20$str$GT$4find*
.text*._ZN4core3str4iter22SplitInternal$LT$P$GT$4next*
.text*._ZN4core3str4iter22SplitInternal$LT$P$GT$9next_back*
.text*._ZN4core3str7pattern14TwoWaySearcher4next*
.text*._ZN4core4cell4once17OnceCell$LT$T$GT$8try_init*
.text*._ZN4core4hash11BuildHasher8hash_one*
.text*._ZN4core4iter6traits8iterator8Iterator12try_for_each*
.text*._ZN4core4iter6traits8iterator8Iterator3all*
.text*._ZN4core4iter6traits8iterator8Iterator3nth*
.text*._ZN4core4iter6traits8iterator8Iterator5eq_by*
.text*._ZN4core4iter6traits8iterator8Iterator6reduce*
.text*._ZN4core4iter8adapters11try_process*
.text*._ZN4core5slice4sort6shared9smallsort11insert_tail*
.text*._ZN4core6option15Option$LT$T$GT$14unwrap_or_else*
.text*._ZN57_$LT$std..path..Path$u20$as$u20$path_clean..PathClean$GT$5clean*
.text*._ZN5alloc11collections5btree3fix178_$LT$impl$u20$alloc..collections..btree..node..NodeRef$LT$alloc..collections..btree..node..marker..Owned$C$K$C$V$C$alloc..collections..btree..node..marker..LeafOrInternal$GT$$GT$29fix_right_border_of_plentiful*
.text*._ZN5alloc11collections5btree3map25BTreeMap$LT$K$C$V$C$A$GT$16extract_if_inner*
.text*._ZN5alloc11collections5btree3map25BTreeMap$LT$K$C$V$C$A$GT$27bulk_build_from_sorted_iter*
.text*._ZN5alloc11collections5btree3map25BTreeMap$LT$K$C$V$C$A$GT$3get*
.text*._ZN5alloc11collections5btree3map25BTreeMap$LT$K$C$V$C$A$GT$5entry*
.text*._ZN5alloc11collections5btree3map25BTreeMap$LT$K$C$V$C$A$GT$5range*
.text*._ZN5alloc11collections5btree3map25BTreeMap$LT$K$C$V$C$A$GT$6insert*
.text*._ZN5alloc11collections5btree3map25IntoIter$LT$K$C$V$C$A$GT$10dying_next*
.text*._ZN5alloc11collections5btree3map5entry28VacantEntry$LT$K$C$V$C$A$GT$12insert_entry*
.text*._ZN5alloc11collections5btree4node115NodeRef$LT$alloc..collections..btree..node..marker..Mut$C$K$C$V$C$alloc..collections..btree..node..marker..Leaf$GT$16push_with_handle*
.text*._ZN5alloc11collections5btree4node210Handle$LT$alloc..collections..btree..node..NodeRef$LT$alloc..collections..btree..node..marker..Mut$C$K$C$V$C$alloc..collections..btree..node..marker..Leaf$GT$$C$alloc..collections..btree..node..marker..Edge$GT$10insert_fit*
.text*._ZN5alloc11collections5btree6search91_$LT$impl$u20$alloc..collections..btree..node..NodeRef$LT$BorrowType$C$K$C$V$C$Type$GT$$GT$14find_key_index*
.text*._ZN5alloc11collections5btree6search91_$LT$impl$u20$alloc..collections..btree..node..NodeRef$LT$BorrowType$C$K$C$V$C$Type$GT$$GT$22find_lower_bound_index*
.text*._ZN5alloc11collections5btree6search91_$LT$impl$u20$alloc..collections..btree..node..NodeRef$LT$BorrowType$C$K$C$V$C$Type$GT$$GT$22find_upper_bound_index*
.text*._ZN5alloc11collections5btree8navigate35LeafRange$LT$BorrowType$C$K$C$V$GT$20perform_next_checked*
.text*._ZN5alloc2rc15Rc$LT$T$C$A$GT$9drop_slow*
.text*._ZN5alloc3str17join_generic_copy*
.text*._ZN5alloc3str21_$LT$impl$u20$str$GT$7replace*
.text*._ZN5alloc3vec16Vec$LT$T$C$A$GT$14extend_trusted*
.text*._ZN5alloc3vec16Vec$LT$T$C$A$GT$4push*
.text*._ZN5alloc5boxed16Box$LT$T$C$A$GT$13new_uninit_in*
.text*._ZN5alloc5slice29_$LT$impl$u20$$u5b$T$u5d$$GT$6to_vec*
.text*._ZN5alloc7raw_vec19RawVec$LT$T$C$A$GT$8grow_one*
.text*._ZN5alloc7raw_vec20RawVecInner$LT$A$GT$10grow_exact*
.text*._ZN5alloc7raw_vec20RawVecInner$LT$A$GT$11finish_grow*
.text*._ZN5alloc7raw_vec20RawVecInner$LT$A$GT$14grow_amortized*
.text*._ZN5alloc7raw_vec20RawVecInner$LT$A$GT$7reserve21do_reserve_and_handle*
.text*._ZN60_$LT$std..path..PathBuf$u20$as$u20$path_clean..PathClean$GT$5clean*
.text*._ZN63_$LT$A$u20$as$u20$core..slice..cmp..SlicePartialEq$LT$B$GT$$GT$17equal_same_length*
.text*._ZN63_$LT$serde_json..value..Value$u20$as$u20$core..fmt..Display$GT$3fmt*
.text*._ZN66_$LT$agw..guard..paths..Change$u20$as$u20$core..cmp..PartialEq$GT$2eq*
.text*._ZN67_$LT$alloc..vec..Vec$LT$T$C$A$GT$$u20$as$u20$core..clone..Clone$GT$5clone*
.text*._ZN68_$LT$agw..guard..effects..value..Value$u20$as$u20$core..cmp..Ord$GT$3cmp*
.text*._ZN68_$LT$serde_json..read..StrRead$u20$as$u20$serde_json..read..Read$GT$9parse_str*
.text*._ZN69_$LT$agw..guard..policy..rule..Rule$u20$as$u20$core..clone..Clone$GT$5clone*
.text*._ZN69_$LT$agw..guard..policy..rule..When$u20$as$u20$core..clone..Clone$GT$5clone*
.text*._ZN6anyhow7context92_$LT$impl$u20$anyhow..Context$LT$T$C$E$GT$$u20$for$u20$core..result..Result$LT$T$C$E$GT$$GT$12with_context*
.text*._ZN6strsim19damerau_levenshtein*
.text*._ZN70_$LT$serde_json..read..SliceRead$u20$as$u20$serde_json..read..Read$GT$9parse_str*
.text*._ZN71_$LT$core..hash..sip..Hasher$LT$S$GT$$u20$as$u20$core..hash..Hasher$GT$5write*
.text*._ZN72_$LT$agw..guard..effects..state..State$u20$as$u20$core..clone..Clone$GT$5clone*
.text*._ZN73_$LT$agw..guard..policy..rule..Examples$u20$as$u20$core..clone..Clone$GT$5clone*
.text*._ZN75_$LT$$u5b$T$u5d$$u20$as$u20$alloc..slice..SpecCloneIntoVec$LT$T$C$A$GT$$GT$10clone_into*
.text*._ZN77_$LT$$u5b$$RF$str$u3b$$u20$N$u5d$$u20$as$u20$alloc..string..SpecExtendStr$GT$16spec_extend_into*
.text*._ZN80_$LT$$u5b$char$u3b$$u20$N$u5d$$u20$as$u20$agw..guard..effects..value..Needle$GT$9offset_in*
.text*._ZN80_$LT$serde_core..de..impls..StringVisitor$u20$as$u20$serde_core..de..Visitor$GT$9visit_str*
.text*._ZN80_$LT$serde_json..de..MapAccess$LT$R$GT$$u20$as$u20$serde_core..de..MapAccess$GT$13next_key_seed*
.text*._ZN80_$LT$serde_json..de..MapAccess$LT$R$GT$$u20$as$u20$serde_core..de..MapAccess$GT$13next_key_seed12has_next_key*
.text*._ZN80_$LT$serde_json..de..MapAccess$LT$R$GT$$u20$as$u20$serde_core..de..MapAccess$GT$15next_value_seed*
.text*._ZN80_$LT$serde_json..de..SeqAccess$LT$R$GT$$u20$as$u20$serde_core..de..SeqAccess$GT$17next_element_seed*
.text*._ZN80_$LT$serde_json..de..SeqAccess$LT$R$GT$$u20$as$u20$serde_core..de..SeqAccess$GT$17next_element_seed16has_next_element*
.text*._ZN84_$LT$agw..guard..effects..value..Value$u20$as$u20$core..ops..arith..Add$LT$T$GT$$GT$3add*
.text*._ZN86_$LT$alloc..vec..into_iter..IntoIter$LT$T$C$A$GT$$u20$as$u20$core..ops..drop..Drop$GT$4drop*
.text*._ZN8indexmap3map25IndexMap$LT$K$C$V$C$S$GT$12get_index_of*
.text*._ZN8indexmap3map25IndexMap$LT$K$C$V$C$S$GT$3get*
.text*._ZN8indexmap5inner17Core$LT$K$C$V$GT$11insert_full*
.text*._ZN96_$LT$alloc..collections..btree..map..BTreeMap$LT$K$C$V$C$A$GT$$u20$as$u20$core..clone..Clone$GT$5clone*
.text*._ZN96_$LT$alloc..collections..btree..map..BTreeMap$LT$K$C$V$C$A$GT$$u20$as$u20$core..clone..Clone$GT$5clone13clone_subtree*
.text*._ZN98_$LT$$RF$mut$u20$serde_json..de..Deserializer$LT$R$GT$$u20$as$u20$serde_core..de..Deserializer$GT$15deserialize_any*
.text*._ZN98_$LT$$RF$mut$u20$serde_json..de..Deserializer$LT$R$GT$$u20$as$u20$serde_core..de..Deserializer$GT$15deserialize_map*
.text*._ZN98_$LT$$RF$mut$u20$serde_json..de..Deserializer$LT$R$GT$$u20$as$u20$serde_core..de..Deserializer$GT$15deserialize_seq*
.text*._ZN98_$LT$$RF$mut$u20$serde_json..de..Deserializer$LT$R$GT$$u20$as$u20$serde_core..de..Deserializer$GT$15deserialize_str*
.text*._ZN98_$LT$$RF$mut$u20$serde_json..de..Deserializer$LT$R$GT$$u20$as$u20$serde_core..de..Deserializer$GT$16deserialize_bool*
.text*._ZN98_$LT$$RF$mut$u20$serde_json..de..Deserializer$LT$R$GT$$u20$as$u20$serde_core..de..Deserializer$GT$18deserialize_struct*
.text*._ZN99_$LT$alloc..collections..btree..map..BTreeMap$LT$K$C$V$C$A$GT$$u20$as$u20$core..ops..drop..Drop$GT$4drop*
.text*._ZN99_$LT$alloc..collections..btree..map..IntoIter$LT$K$C$V$C$A$GT$$u20$as$u20$core..ops..drop..Drop$GT$4drop*
.text*._ZN99_$LT$core..str..iter..SplitInclusive$LT$P$GT$$u20$as$u20$core..iter..traits..iterator..Iterator$GT$4next*
.text*._ZN9agw_guard4main*
.text*._ZN9hashbrown3raw21RawTable$LT$T$C$A$GT$14reserve_rehash*
)
*libc.a:_exit.o(.text .text.*)
*libc.a:brk.o(.text .text.*)
*libc.a:bsd-_setjmp.o(.text .text.*)
*libc.a:canonicalize.o(.text .text.*)
*libc.a:clock_gettime.o(.text .text.*)
*libc.a:close.o(.text .text.*)
*libc.a:close_nocancel.o(.text .text.*)
*libc.a:ctype-info.o(.text .text.*)
*libc.a:cxa_atexit.o(.text .text.*)
*libc.a:dl-debug.o(.text .text.*)
*libc.a:dl-early_allocate.o(.text .text.*)
*libc.a:dl-find_object.o(.text .text.*)
*libc.a:dl-load.o(.text .text.*)
*libc.a:dl-origin.o(.text .text.*)
*libc.a:dl-reloc-static-pie.o(.text .text.*)
*libc.a:dl-reloc.o(.text .text.*)
*libc.a:dl-support.o(.text .text.*)
*libc.a:dl-tls.o(.text .text.*)
*libc.a:dl-tls_init_tp.o(.text .text.*)
*libc.a:dl-tunables.o(.text .text.*)
*libc.a:elision-conf.o(.text .text.*)
*libc.a:errno-loc.o(.text .text.*)
*libc.a:exit.o(.text .text.*)
*libc.a:filedoalloc.o(.text .text.*)
*libc.a:fileops.o(.text .text.*)
*libc.a:fstat64.o(.text .text.*)
*libc.a:fstatat64.o(.text .text.*)
*libc.a:genops.o(.text .text.*)
*libc.a:getauxval.o(.text .text.*)
*libc.a:getenv.o(.text .text.*)
*libc.a:getline.o(.text .text.*)
*libc.a:getpagesize.o(.text .text.*)
*libc.a:getrandom.o(.text .text.*)
*libc.a:getrlimit64.o(.text .text.*)
*libc.a:init-first.o(.text .text.*)
*libc.a:init-misc.o(.text .text.*)
*libc.a:iofclose.o(.text .text.*)
*libc.a:iofopen.o(.text .text.*)
*libc.a:iogetdelim.o(.text .text.*)
*libc.a:isatty.o(.text .text.*)
*libc.a:isoc99_sscanf.o(.text .text.*)
*libc.a:libc-cleanup.o(.text .text.*)
*libc.a:libc-start.o(.text .text.*)
*libc.a:libc-tls.o(.text .text.*)
*libc.a:libc_early_init.o(.text .text.*)
*libc.a:libc_sigaction.o(.text .text.*)
*libc.a:malloc.o(.text .text.*)
*libc.a:memchr-avx2.o(.text .text.*)
*libc.a:memchr.o(.text .text.*)
*libc.a:memcmp-avx2-movbe.o(.text .text.*)
*libc.a:memcmp.o(.text .text.*)
*libc.a:memcpy.o(.text .text.*)
*libc.a:memmove-avx-unaligned-erms.o(.text .text.*)
*libc.a:memmove.o(.text .text.*)
*libc.a:mempcpy.o(.text .text.*)
*libc.a:memset-avx2-unaligned-erms.o(.text .text.*)
*libc.a:memset.o(.text .text.*)
*libc.a:mmap64.o(.text .text.*)
*libc.a:mprotect.o(.text .text.*)
*libc.a:munmap.o(.text .text.*)
*libc.a:open64.o(.text .text.*)
*libc.a:open64_nocancel.o(.text .text.*)
*libc.a:poll.o(.text .text.*)
*libc.a:pthread_attr_destroy.o(.text .text.*)
*libc.a:pthread_attr_extension.o(.text .text.*)
*libc.a:pthread_attr_getstack.o(.text .text.*)
*libc.a:pthread_attr_init.o(.text .text.*)
*libc.a:pthread_attr_setaffinity.o(.text .text.*)
*libc.a:pthread_getaffinity.o(.text .text.*)
*libc.a:pthread_getattr_np.o(.text .text.*)
*libc.a:pthread_mutex_conf.o(.text .text.*)
*libc.a:pthread_mutex_lock.o(.text .text.*)
*libc.a:pthread_mutex_unlock.o(.text .text.*)
*libc.a:pthread_self.o(.text .text.*)
*libc.a:rawmemchr-avx2.o(.text .text.*)
*libc.a:rawmemchr.o(.text .text.*)
*libc.a:read.o(.text .text.*)
*libc.a:read_nocancel.o(.text .text.*)
*libc.a:readlink.o(.text .text.*)
*libc.a:sbrk.o(.text .text.*)
*libc.a:setjmp.o(.text .text.*)
*libc.a:sigaction.o(.text .text.*)
*libc.a:sigaltstack.o(.text .text.*)
*libc.a:sigjmp.o(.text .text.*)
*libc.a:signal.o(.text .text.*)
*libc.a:stpcpy.o(.text .text.*)
*libc.a:strcasecmp.o(.text .text.*)
*libc.a:strcasecmp_l.o(.text .text.*)
*libc.a:strchr-avx2.o(.text .text.*)
*libc.a:strchr.o(.text .text.*)
*libc.a:strchrnul.o(.text .text.*)
*libc.a:strcmp.o(.text .text.*)
*libc.a:strcpy.o(.text .text.*)
*libc.a:strcspn-sse4.o(.text .text.*)
*libc.a:strcspn.o(.text .text.*)
*libc.a:strdup.o(.text .text.*)
*libc.a:strlen-avx2.o(.text .text.*)
*libc.a:strlen.o(.text .text.*)
*libc.a:strncase.o(.text .text.*)
*libc.a:strncase_l.o(.text .text.*)
*libc.a:strncmp-avx2.o(.text .text.*)
*libc.a:strncmp.o(.text .text.*)
*libc.a:strncpy.o(.text .text.*)
*libc.a:strnlen.o(.text .text.*)
*libc.a:strops.o(.text .text.*)
*libc.a:strpbrk.o(.text .text.*)
*libc.a:strrchr-avx2.o(.text .text.*)
*libc.a:strrchr.o(.text .text.*)
*libc.a:strsep.o(.text .text.*)
*libc.a:strspn.o(.text .text.*)
*libc.a:strstr-sse2-unaligned.o(.text .text.*)
*libc.a:strstr.o(.text .text.*)
*libc.a:strtoul.o(.text .text.*)
*libc.a:strtoul_l.o(.text .text.*)
*libc.a:syscall.o(.text .text.*)
*libc.a:sysconf.o(.text .text.*)
*libc.a:tcgetattr.o(.text .text.*)
*libc.a:vfscanf-internal.o(.text .text.*)
*libc.a:wcslen.o(.text .text.*)
*libc.a:wcsnlen.o(.text .text.*)
*libc.a:wmemchr.o(.text .text.*)
*libc.a:wmemset.o(.text .text.*)
*libc.a:write.o(.text .text.*)
} } INSERT BEFORE .text;
