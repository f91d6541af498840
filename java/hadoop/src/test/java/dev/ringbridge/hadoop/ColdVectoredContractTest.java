package dev.ringbridge.hadoop;

import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.contract.AbstractFSContract;
import org.apache.hadoop.fs.contract.localfs.TestLocalFSContractVectoredRead;

/** Hadoop's own tests of vectored reads, on cold files. */
class ColdVectoredContractTest extends TestLocalFSContractVectoredRead {
  ColdVectoredContractTest(String bufferType) {
    super(bufferType);
  }

  @Override
  protected AbstractFSContract createContract(Configuration conf) {
    return Contracts.cold(conf);
  }
}
