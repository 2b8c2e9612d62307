import type { Grammar } from "./options.ts";

/** What `sbatch` and `srun` share: the options that describe a job. */
const JOB = {
  honoured: `b,begin= comment= C,constraint= c,cpus-per-task= cpus-per-gpu= D,chdir= d,dependency= e,error= x,exclude= exclusive?
    export= G,gpus= gpus-per-node= gpus-per-task= gres= H,hold i,input= J,job-name= L,licenses= mem= mem-per-cpu=
    mem-per-gpu= mincpus= nice? w,nodelist= N,nodes= n,ntasks= ntasks-per-node= tasks-per-node= open-mode= o,output=
    O,overcommit p,partition= priority= Q,quiet reservation= signal= t,time=`,
  redundant: "v,verbose use-min-nodes",
  ignored: `A,account= q,qos= wckey= mail-type= mail-user= hint= m,distribution= acctg-freq= contiguous cpu-freq=
    S,core-spec= cores-per-socket= delay-boot= B,extra-node-info= gpu-bind= gpu-freq= gres-flags= mcs-label= mem-bind=
    network= k,no-kill? ntasks-per-core= ntasks-per-socket= s,oversubscribe share power= prefer= profile= propagate?
    reboot sockets-per-node= spread-job switches= thread-spec= threads-per-core= time-min= tmp=`,
  refused: `bb= bbf= cluster-constraint= M,clusters= container= deadline= gid= uid= gpus-per-socket= F,nodefile=
    ntasks-per-gpu=`,
};

export const SBATCH: Grammar = {
  honoured: `${JOB.honoured} a,array= requeue no-requeue parsable test-only W,wait wrap=`,
  redundant: `${JOB.redundant} ignore-pbs kill-on-invalid-dep= wait-all-nodes=`,
  ignored: `${JOB.ignored} get-user-env?`,
  refused: `${JOB.refused} batch= export-file=`,
};

export const SRUN: Grammar = {
  honoured: `${JOB.honoured} jobid= K,kill-on-bad-exit? l,label mpi= overlap pty r,relative= u,unbuffered W,wait=`,
  redundant: `${JOB.redundant} exact X,disable-status quit-on-interrupt whole`,
  ignored: `${JOB.ignored} cpu-bind= cpu_bind= accel-bind= resv-ports? slurmd-debug= T,threads=`,
  refused: `${JOB.refused} bcast? compress? epilog= het-group= I,immediate? multi-prog Z,no-allocate E,preserve-env
    prolog= task-epilog= task-prolog= test-only x11?`,
};

/** The variables that stand for options of `sbatch`, after `SBATCH_`. */
export const SBATCH_VARIABLES: Readonly<Record<string, string>> = {
  ACCOUNT: "account",
  ARRAY_INX: "array",
  CONSTRAINT: "constraint",
  CPUS_PER_GPU: "cpus-per-gpu",
  ERROR: "error",
  EXPORT: "export",
  GPUS: "gpus",
  GPUS_PER_NODE: "gpus-per-node",
  GPUS_PER_TASK: "gpus-per-task",
  GRES: "gres",
  INPUT: "input",
  JOB_NAME: "job-name",
  MEM_PER_CPU: "mem-per-cpu",
  MEM_PER_GPU: "mem-per-gpu",
  MEM_PER_NODE: "mem",
  OPEN_MODE: "open-mode",
  OUTPUT: "output",
  PARTITION: "partition",
  QOS: "qos",
  RESERVATION: "reservation",
  SIGNAL: "signal",
  TIMELIMIT: "time",
};
