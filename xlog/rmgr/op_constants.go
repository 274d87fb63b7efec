package rmgr

import "github.com/walsift/walsift/xlog"

// The types whose payloads are exported. Every other type has an Op too.
// Those that end in Init also start a new page.
const (
	OpCheckpointShutdown Op = iota + 1
	OpCheckpointOnline
	OpCheckpointRedo
	OpCommit
	OpAbort
	OpCommitPrepared
	OpAbortPrepared
	OpRunningXacts
	OpHeapInsert
	OpHeapInsertInit
	OpHeapMultiInsert
	OpHeapMultiInsertInit
	OpHeapUpdate
	OpHeapUpdateInit
	OpHeapHotUpdate
	OpHeapHotUpdateInit
	OpHeapDelete
	OpHeapInplace
	OpBackupEnd
	OpParameterChange
	OpRestorePoint
	OpEndOfRecovery
	OpPrepare
	OpAssignment
	OpCommandInvalidations // from 14
	OpStandbyLock
	OpStandbyInvalidations
	OpHeapTruncate
	OpHeapConfirm
	OpHeapLock
	OpHeapLockUpdated
	OpHeapVisible // through 18
	OpHeapNewCID
	OpHeapRewrite
	OpHeapClean              // 13
	OpHeapCleanupInfo        // 13
	OpHeapPrune              // 14 to 16
	OpHeapVacuum             // 14 to 16
	OpHeapFreezePage         // through 16
	OpHeapPruneOnAccess      // from 17
	OpHeapPruneVacuumScan    // from 17
	OpHeapPruneVacuumCleanup // from 17
	OpStorageCreate
	OpStorageTruncate
	OpDatabaseCreate         // through 14
	OpDatabaseCreateFileCopy // from 15
	OpDatabaseCreateWALLog   // from 15
	OpDatabaseDrop
	OpTablespaceCreate
	OpTablespaceDrop
	OpRelMapUpdate
	OpSequenceLog
	OpLogicalMessage
)

type opName struct {
	rmgr xlog.RmgrID
	name string
}

var constantOps = [...]opName{
	OpCheckpointShutdown:     {xlog.RmgrXLOG, "CHECKPOINT_SHUTDOWN"},
	OpCheckpointOnline:       {xlog.RmgrXLOG, "CHECKPOINT_ONLINE"},
	OpCheckpointRedo:         {xlog.RmgrXLOG, "CHECKPOINT_REDO"},
	OpCommit:                 {xlog.RmgrTransaction, "COMMIT"},
	OpAbort:                  {xlog.RmgrTransaction, "ABORT"},
	OpCommitPrepared:         {xlog.RmgrTransaction, "COMMIT_PREPARED"},
	OpAbortPrepared:          {xlog.RmgrTransaction, "ABORT_PREPARED"},
	OpRunningXacts:           {xlog.RmgrStandby, "RUNNING_XACTS"},
	OpHeapInsert:             {xlog.RmgrHeap, "INSERT"},
	OpHeapInsertInit:         {xlog.RmgrHeap, "INSERT+INIT"},
	OpHeapMultiInsert:        {xlog.RmgrHeap2, "MULTI_INSERT"},
	OpHeapMultiInsertInit:    {xlog.RmgrHeap2, "MULTI_INSERT+INIT"},
	OpHeapUpdate:             {xlog.RmgrHeap, "UPDATE"},
	OpHeapUpdateInit:         {xlog.RmgrHeap, "UPDATE+INIT"},
	OpHeapHotUpdate:          {xlog.RmgrHeap, "HOT_UPDATE"},
	OpHeapHotUpdateInit:      {xlog.RmgrHeap, "HOT_UPDATE+INIT"},
	OpHeapDelete:             {xlog.RmgrHeap, "DELETE"},
	OpHeapInplace:            {xlog.RmgrHeap, "INPLACE"},
	OpBackupEnd:              {xlog.RmgrXLOG, "BACKUP_END"},
	OpParameterChange:        {xlog.RmgrXLOG, "PARAMETER_CHANGE"},
	OpRestorePoint:           {xlog.RmgrXLOG, "RESTORE_POINT"},
	OpEndOfRecovery:          {xlog.RmgrXLOG, "END_OF_RECOVERY"},
	OpPrepare:                {xlog.RmgrTransaction, "PREPARE"},
	OpAssignment:             {xlog.RmgrTransaction, "ASSIGNMENT"},
	OpCommandInvalidations:   {xlog.RmgrTransaction, "INVALIDATION"},
	OpStandbyLock:            {xlog.RmgrStandby, "LOCK"},
	OpStandbyInvalidations:   {xlog.RmgrStandby, "INVALIDATIONS"},
	OpHeapTruncate:           {xlog.RmgrHeap, "TRUNCATE"},
	OpHeapConfirm:            {xlog.RmgrHeap, "HEAP_CONFIRM"},
	OpHeapLock:               {xlog.RmgrHeap, "LOCK"},
	OpHeapLockUpdated:        {xlog.RmgrHeap2, "LOCK_UPDATED"},
	OpHeapVisible:            {xlog.RmgrHeap2, "VISIBLE"},
	OpHeapNewCID:             {xlog.RmgrHeap2, "NEW_CID"},
	OpHeapRewrite:            {xlog.RmgrHeap2, "REWRITE"},
	OpHeapClean:              {xlog.RmgrHeap2, "CLEAN"},
	OpHeapCleanupInfo:        {xlog.RmgrHeap2, "CLEANUP_INFO"},
	OpHeapPrune:              {xlog.RmgrHeap2, "PRUNE"},
	OpHeapVacuum:             {xlog.RmgrHeap2, "VACUUM"},
	OpHeapFreezePage:         {xlog.RmgrHeap2, "FREEZE_PAGE"},
	OpHeapPruneOnAccess:      {xlog.RmgrHeap2, "PRUNE_ON_ACCESS"},
	OpHeapPruneVacuumScan:    {xlog.RmgrHeap2, "PRUNE_VACUUM_SCAN"},
	OpHeapPruneVacuumCleanup: {xlog.RmgrHeap2, "PRUNE_VACUUM_CLEANUP"},
	OpStorageCreate:          {xlog.RmgrStorage, "CREATE"},
	OpStorageTruncate:        {xlog.RmgrStorage, "TRUNCATE"},
	OpDatabaseCreate:         {xlog.RmgrDatabase, "CREATE"},
	OpDatabaseCreateFileCopy: {xlog.RmgrDatabase, "CREATE_FILE_COPY"},
	OpDatabaseCreateWALLog:   {xlog.RmgrDatabase, "CREATE_WAL_LOG"},
	OpDatabaseDrop:           {xlog.RmgrDatabase, "DROP"},
	OpTablespaceCreate:       {xlog.RmgrTablespace, "CREATE"},
	OpTablespaceDrop:         {xlog.RmgrTablespace, "DROP"},
	OpRelMapUpdate:           {xlog.RmgrRelMap, "UPDATE"},
	OpSequenceLog:            {xlog.RmgrSequence, "LOG"},
	OpLogicalMessage:         {xlog.RmgrLogicalMessage, "MESSAGE"},
}
